#include "ixform/storage/compute/statistic.h"

#include <limits>

#include "ixform/storage/arithmetic.h"
#include "ixform/storage/compute/steps.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/full.h"
#include "ixform/storage/view/names.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

using Reducer = absl::FunctionRef<absl::StatusOr<View>(const View&, const Reduction::Options&)>;

constexpr int64_t kCountOfNotATime = std::numeric_limits<int64_t>::min();

bool CountsWithNotATime(const View& view) {
  return !view.info().is_raw && view.info().encoding().value_or(Encoding()).has_not_a_time;
}

absl::StatusOr<View> WithAttributesOf(const View& like, const absl::StatusOr<View>& values) {
  IXFORM_RETURN_IF_ERROR(values.status());
  SourceInfo info = DeriveInfo(*values, like.info().format);
  info.attributes = DeriveInfo(like, "").attributes;
  return Relabel(*values, std::move(info));
}

// Sums and extremes stay exact integers, with NaT where floats would have NaN.
absl::StatusOr<View> ReduceCountedTimes(const View& view, const Reduction::Options& how,
                                        Reducer reduce) {
  const auto replace_missing = [&](const Operand& value) {
    return WithAttributesOf(view,
                            Where(Compute(Ufunc::kEqual, {view, kCountOfNotATime}), value, view));
  };
  if (how.method == Method::kMin || how.method == Method::kMax) {
    IXFORM_ASSIGN_OR_RETURN(View plain, reduce(view, how));
    // NaT is the least, so a minimum passes it on and a maximum skips it.
    if (how.skipna == (how.method == Method::kMax)) return plain;
    // As a bare number, one less wraps round to the greatest.
    SourceInfo bare = DeriveInfo(view, view.info().format);
    bare.attributes = Attributes();
    IXFORM_ASSIGN_OR_RETURN(const View lowered, Relabel(view, std::move(bare)) - 1);
    return WithAttributesOf(plain, reduce(lowered, how) + 1);
  }
  if (how.method != Method::kSum) {
    IXFORM_ASSIGN_OR_RETURN(const View reals,
                            replace_missing(std::numeric_limits<double>::quiet_NaN()));
    return reduce(reals, how);
  }
  IXFORM_ASSIGN_OR_RETURN(const View present, replace_missing(0));
  IXFORM_ASSIGN_OR_RETURN(View sum, reduce(present, how));
  if (how.skipna) return sum;
  IXFORM_ASSIGN_OR_RETURN(const View missing, Compute(Ufunc::kEqual, {view, kCountOfNotATime}));
  return WithAttributesOf(sum, Where(reduce(missing, {Method::kSum}) > 0, kCountOfNotATime, sum));
}

// Where the elements are neither NaN nor NaT.
absl::StatusOr<View> FindPresent(const View& view) {
  if (IsTime(view.dtype()) || CountsWithNotATime(view))
    return Compute(Ufunc::kNotEqual, {view.AsType(DataType::Of<int64_t>()), kCountOfNotATime});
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
  if (statistic <= Statistic::kMax) {
    const Reduction::Options how{static_cast<Method>(statistic), options.skipna, options.ddof};
    return CountsWithNotATime(view) ? ReduceCountedTimes(view, how, reduce) : reduce(view, how);
  }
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
