// Bytes in memory, and ranges of the bytes of a stored object.

#pragma once

#include <cstddef>

#include "absl/types/span.h"
#include "ixform/transform/index.h"

namespace ixform {

using Bytes = absl::Span<const std::byte>;
using MutableBytes = absl::Span<std::byte>;

struct ByteRange {
  Index offset = 0;
  Index size = 0;

  Index end() const { return offset + size; }
  friend bool operator==(const ByteRange&, const ByteRange&) = default;
};

}  // namespace ixform
