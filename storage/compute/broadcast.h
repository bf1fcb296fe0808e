// Brings the operands of an expression to one domain.

#pragma once

#include <vector>

#include "ixform/storage/compute/expression.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// They are matched by label if all their dimensions have one, and otherwise as in NumPy. Encoded
// views are refused.
absl::StatusOr<std::vector<View>> Broadcast(absl::Span<const Operand> operands,
                                            std::string_view step);

// The same, as the values of an expression.
struct BroadcastOperands {
  static absl::StatusOr<BroadcastOperands> Of(absl::Span<const Operand> operands,
                                              std::string_view step, Expression& expression);

  IndexDomain domain;
  std::vector<View> views;
  std::vector<Expression::Value> values;
};

}  // namespace ixform::internal
