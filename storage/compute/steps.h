// What the steps that compute have in common.

#pragma once

#include <string>
#include <string_view>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// Refuses a view whose numbers stand for others.
absl::Status CheckNotEncoded(const View& view, std::string_view step);

// The info of a read-only source with the domain and attributes of `view`, which starts at 0. It
// has no encoding and no fill value.
SourceInfo DescribeComputed(const View& view, std::string_view step);

// xarray stores booleans as int8, with an attribute that makes it read any numbers as booleans.
void ForgetStoredBooleans(Attributes& attributes);

// A bool, an integer or a real number, of rank 0.
Json NumberToJson(const ConstArrayRef& number);

// The number, as a recipe holds it. Any other operand becomes a member, and gives null.
Json RecordOperand(const Operand& operand, Recipe& recipe);

// From a number, or from nested lists of numbers.
absl::StatusOr<Operand> ToOperand(const Json& value, std::string_view name);

}  // namespace ixform::internal
