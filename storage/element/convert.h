// Changes the type of elements, on the way to or from a .npy file.

#pragma once

#include "absl/status/statusor.h"
#include "ixform/storage/array.h"

namespace ixform::internal {

// Numbers may round to a floating-point type. Any other loss is an error that names the element.
absl::StatusOr<Array> Convert(const ConstArrayRef& values, const DataType& to);

// An element of any text type, without its padding. Unicode comes as UTF-8.
std::string TextOf(const DataType& dtype, const std::byte* element);

bool IsText(const DataType& dtype);

}  // namespace ixform::internal
