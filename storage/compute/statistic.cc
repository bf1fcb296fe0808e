#include "ixform/storage/compute/statistic.h"

#include <limits>

#include "ixform/storage/arithmetic.h"
#include "ixform/storage/compute/steps.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/full.h"
#include "ixform/storage/view/names.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Where the elements are neither NaN nor NaT.
absl::StatusOr<View> FindPresent(const View& view) {
  if (IsTime(view.dtype()))
    return Compute(Ufunc::kNotEqual,
                   {view.AsType(DataType::Of<int64_t>()), std::numeric_limits<int64_t>::min()});
  if (IsReal(view.dtype()) || view.dtype().kind() == Kind::kComplex)
    return Compute(Ufunc::kEqual, {view, view});
  return Constant({.domain = view.domain(), .dtype = DataType::Of<bool>(), .format = "full"}, true);
}

}  // namespace

absl::StatusOr<View> ComputeStatistic(
    const View& view, Statistic statistic, const ReduceOptions& options,
    absl::FunctionRef<absl::StatusOr<View>(const View&, const Reduction::Options&)> reduce) {
  IXFORM_RETURN_IF_ERROR(CheckNotEncoded(view, kStatisticNames[static_cast<int>(statistic)]));
  static_assert(static_cast<int>(Statistic::kMax) == static_cast<int>(Method::kMax));
  if (statistic <= Statistic::kMax)
    return reduce(view, {static_cast<Method>(statistic), options.skipna, options.ddof});
  // The others count elements: those that are present, true or false.
  absl::StatusOr<View> mask = FindPresent(view);
  if (statistic != Statistic::kCount) {
    const absl::StatusOr<View> counted =
        Compute(statistic == Statistic::kAny ? Ufunc::kNotEqual : Ufunc::kEqual, {view, 0});
    mask = options.skipna ? counted & mask : counted;
  }
  IXFORM_RETURN_IF_ERROR(mask.status());
  absl::StatusOr<View> count = reduce(*mask, {Method::kSum});
  if (statistic == Statistic::kCount) return count;
  return Compute(statistic == Statistic::kAny ? Ufunc::kNotEqual : Ufunc::kEqual, {count, 0});
}

}  // namespace ixform::internal
