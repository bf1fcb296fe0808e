// What comes before the elements in a .npy file.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "ixform/storage/chunked/raw_reader.h"
#include "ixform/storage/data_type.h"
#include "ixform/storage/store.h"

namespace ixform::internal {

bool IsNpy(const Handle& file);

// Also checks that the file is long enough for the elements.
absl::StatusOr<RawLayout> ReadNpyHeader(const Handle& file);

// For elements that follow in C order.
std::string FormatNpyHeader(const DataType& dtype, IndexSpan shape);

}  // namespace ixform::internal
