// Strings of variable length, which a dataset holds as references into the file's global heap.

#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/base/buffer.h"
#include "ixform/storage/store.h"

namespace ixform::internal::hdf5 {

// What the superblock says about addresses.
struct Addressing {
  // A stored reference is a length, the address of a collection, and a number within that.
  Index reference_size() const { return 4 + address_size + 4; }

  Index base = 0;
  Index address_size = 8;
  Index length_size = 8;
};

// The length of the string that a stored reference stands for.
Index LengthOfString(const std::byte* reference);

// Sets `strings` from as many references, which lie `step` bytes apart. The result holds their
// text. Each collection that they touch is read once, with no call of the library.
absl::StatusOr<Buffer> ReadHeapStrings(const Handle& file, const Addressing& addressing,
                                       const std::byte* references, Index step,
                                       absl::Span<std::string_view> strings);

}  // namespace ixform::internal::hdf5
