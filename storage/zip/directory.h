// The central directory of a zip file, as PKWARE's APPNOTE lays it out, Zip64 included.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ixform/storage/store.h"

namespace ixform::internal {

struct ZipEntry {
  Index header_offset;  // Of its local header, which its data follows.
  Index stored_size;
  Index size;
  std::uint32_t checksum;
  std::uint16_t method;
  std::uint16_t flags;
  std::uint16_t name_size;
};

// The files by name. Folders have no entry.
using ZipDirectory = std::map<std::string, ZipEntry, std::less<>>;

absl::StatusOr<ZipDirectory> ReadZipDirectory(const Handle& file);

// The little-endian number of `size` bytes at `offset`, which the caller knows to be in `record`.
std::uint64_t ZipField(std::string_view record, size_t offset, size_t size);

}  // namespace ixform::internal
