// Brings the operands of an expression to one domain.

#pragma once

#include <vector>

#include "ixform/storage/compute/expression.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

struct BroadcastOperands {
  // They are matched by label if all their dimensions have one, and otherwise as in NumPy. Encoded
  // views are refused.
  static absl::StatusOr<BroadcastOperands> Of(absl::Span<const Operand> operands,
                                              std::string_view step, Expression& expression);

  IndexDomain domain;
  std::vector<Expression::Value> values;
};

}  // namespace ixform::internal
