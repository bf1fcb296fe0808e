// NumPy's .npy format, versions 1 to 3.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ixform/storage/array.h"

namespace ixform::internal {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyFile {
  ConstArrayRef array;
  std::shared_ptr<const void> owner;  // Null if the array points into the bytes that were parsed.
};

// A structured type reads as opaque records.
absl::StatusOr<NpyFile> ParseNpy(std::string_view bytes);

// Maps the file into memory, where it can.
absl::StatusOr<NpyFile> LoadNpy(const std::string& path);

// What comes before the elements, which follow in C order.
std::string NpyHeader(const DataType& dtype, IndexSpan shape);

}  // namespace ixform::internal
