#include "ixform/storage/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

absl::StatusOr<View> Compute(Ufunc, absl::Span<const Operand>) {
  return internal::Unsupported("arithmetic");
}
absl::StatusOr<View> View::Reduce(Statistic, const Axes&, const ReduceOptions&) const {
  return internal::Unsupported("reductions");
}
absl::StatusOr<GroupedView> View::GroupBy(const Operand&, const DimensionId&) const {
  return internal::Unsupported("groups");
}
absl::StatusOr<View> GroupedView::Reduce(Statistic, const ReduceOptions&) const {
  return internal::Unsupported("groups");
}

}  // namespace ixform
