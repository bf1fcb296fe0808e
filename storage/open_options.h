// How an array or a group is opened.

#pragma once

#include <cstdint>

namespace ixform {

// What reading a chunk that is not stored does.
enum class Missing : std::uint8_t { kFill, kRaise };

struct OpenOptions {
  bool writable = false;

  // Whether a write to local files is on the disk when it returns. It is atomic either way.
  bool sync = true;

  Missing missing = Missing::kFill;

  // Whether a Zarr group's members are listed and opened from its consolidated metadata, where it
  // has some. That takes no further request, but other programs may have left it out of date.
  bool consolidated = false;
};

}  // namespace ixform
