// Views whose elements are computed one by one, on their way into the result.

#pragma once

#include <optional>
#include <vector>

#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// Collects the steps that lead from a view's elements to a new view's.
class Conversion {
 public:
  struct Step {
    std::optional<Operation> operation;  // None for a cast.
    DataType dtype;                      // Of its result.
  };

  static absl::StatusOr<Conversion> From(const View& view, std::string format);

  // That of the new view, as it is after the steps so far.
  SourceInfo& info() { return info_; }

  absl::Status CastTo(const DataType& dtype);

  // In the type that NumPy would use.
  absl::Status Apply(Operation operation, const Operand& operand);

  View Finish() &&;

 private:
  SourceInfo info_;
  std::vector<Step> steps_;
  std::vector<View> members_;  // The input, and then the operand of each operation.
};

absl::StatusOr<View> RemakeConverted(const Recipe& recipe);

}  // namespace ixform::internal
