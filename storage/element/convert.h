// Changes the type of elements, where nothing may be lost but by rounding.

#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "ixform/storage/array.h"

namespace ixform::internal {

// Whether an error says where the element is, which is of no use in a part of what the user gave.
enum class Naming : std::uint8_t { kWithPosition, kValueOnly };

// Numbers may round to a floating-point type. Any other loss is an error that names the element.
absl::StatusOr<Array> Convert(const ConstArrayRef& values, const DataType& to,
                              Naming naming = Naming::kWithPosition);

// Whether Convert takes these types at all. Integers may become times, but not the other way round.
absl::Status CheckConvertible(const DataType& from, const DataType& to);

// Where element number `flat` lies, in C order.
RankVector<Index> PositionOf(Index flat, IndexSpan shape);

// Adds to the refusal of a value where that value is.
absl::Status WithPosition(const absl::Status& refusal, IndexSpan position);

// For messages, as in "the int64 70000".
std::string NameElement(const DataType& dtype, const std::byte* element);

// An element of any text type, without its padding. Unicode comes as UTF-8.
std::string TextOf(const DataType& dtype, const std::byte* element);

bool IsText(const DataType& dtype);

}  // namespace ixform::internal
