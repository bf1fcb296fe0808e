// Arithmetic on times that are counts since an epoch.

#pragma once

#include <vector>

#include "ixform/storage/compute/expression.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

bool CountsFromEpoch(const View& view);

// Expression::Call, where dates and durations that meet such times first become the same counts.
// `values` has one for each of `operands`.
absl::StatusOr<Expression::Value> CallOnTimes(Ufunc function, absl::Span<const View> operands,
                                              std::vector<Expression::Value> values,
                                              Expression& expression);

// Sets the units and the calendar, if the results of `function` are times too.
void KeepEpoch(Ufunc function, absl::Span<const View> operands, Attributes& attributes);

// The dates that `value`, the elements of `times`, stands for. They round down, as in NumPy.
absl::StatusOr<Expression::Value> ToDates(const View& times, const Expression::Value& value,
                                          const DataType& datetime, Expression& expression);

}  // namespace ixform::internal
