// Reductions over axes, and downsampling.

#include <algorithm>
#include <limits>

#include "ixform/storage/compute/reduced_view.h"
#include "ixform/storage/compute/statistic.h"
#include "ixform/storage/compute/steps.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/full.h"
#include "ixform/storage/view/names.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

// Nothing is read where there are no results, or no elements for them.
absl::StatusOr<View> ReduceNothing(const View& input, uint32_t axes,
                                   const Reduction::Options& options, SourceInfo info) {
  IXFORM_ASSIGN_OR_RETURN(const Reduction reduction, Reduction::Create(options, input.dtype(), 1));
  const bool is_extreme = options.method == Method::kMin || options.method == Method::kMax;
  for (int d = 0; d < input.rank(); ++d) {
    if ((axes >> d & 1) == 0) continue;
    if (is_extreme && input.domain()[d].interval.empty())
      return InvalidArgument(NameDimension(input.domain(), d), " is empty, and so has no ",
                             info.format);
    info.domain.internal_dimensions()[d].interval = {{}, 0, 1};
  }
  info.dtype = reduction.result;
  const bool is_zero = options.method == Method::kSum || is_extreme;
  if (IsTime(info.dtype) && !is_zero)
    return Constant(std::move(info), std::numeric_limits<int64_t>::min());
  return Constant(std::move(info),
                  is_zero ? Operand(0) : Operand(std::numeric_limits<double>::quiet_NaN()));
}

absl::StatusOr<View> ReduceKeeping(const View& view, uint32_t axes,
                                   const Reduction::Options& options) {
  SourceInfo info =
      DescribeReduced(view, options.method, kMethodNames[static_cast<int>(options.method)]);
  if (view.domain().empty()) return ReduceNothing(view, axes, options, std::move(info));
  IXFORM_ASSIGN_OR_RETURN(const IndexTransform order, SortingOrder(view.transform(), axes));
  IXFORM_ASSIGN_OR_RETURN(const View input, view.Apply(order));
  RankVector<Index> factors;
  for (int d = 0; d < input.rank(); ++d)
    factors.push_back((axes >> d & 1) != 0 ? input.domain()[d].interval.size() : 1);
  return MakeReducedView(input, {options, std::move(factors)}, std::move(info));
}

absl::StatusOr<View> ReduceAxes(const View& view, Statistic statistic, const Axes& axes,
                                const ReduceOptions& options) {
  uint32_t mask = ~uint32_t{0};
  if (const std::optional<std::vector<DimensionId>>& listed = axes.listed()) {
    IXFORM_ASSIGN_OR_RETURN(const RankVector<int> found, view.domain().FindAll(*listed));
    mask = 0;
    for (const int d : found) mask |= uint32_t{1} << d;
  }
  const auto reduce = [mask](const View& input, const Reduction::Options& how) {
    return ReduceKeeping(input, mask, how);
  };
  IXFORM_ASSIGN_OR_RETURN(const View reduced, ComputeStatistic(view, statistic, options, reduce));
  std::vector<Term> terms;
  terms.reserve(view.rank());
  for (int d = 0; d < view.rank(); ++d)
    terms.push_back((mask >> d & 1) != 0 && !options.keepdims ? Term(0) : Term(Slice()));
  return reduced.Select(Selection().Then(Selection::Mode::kNumPy, std::move(terms)));
}

// By the values of DownsampleMethod. A stride reduces nothing.
constexpr Method kDownsampleMethods[] = {Method::kSum, Method::kRoundedMean, Method::kMin,
                                         Method::kMax, Method::kMedian,      Method::kMode};

absl::StatusOr<View> DownsampleBlocks(const View& view, IndexSpan factors, DownsampleMethod how) {
  const Method method = kDownsampleMethods[static_cast<int>(how)];
  if (method == Method::kRoundedMean || !KeepsEncoding(view, method)) {
    IXFORM_RETURN_IF_ERROR(CheckNotEncoded(
        view, absl::StrCat("downsample by ", kDownsampleMethodNames[static_cast<int>(how)])));
  }
  // Reals of 16 bits have no order of their own.
  const bool chooses = method == Method::kMedian || method == Method::kMode;
  const bool widens = chooses && IsReal(view.dtype()) && view.dtype().item_size() == 2;
  IXFORM_ASSIGN_OR_RETURN(const View input,
                          view.AsType(widens ? DataType::Of<float>() : view.dtype()));
  const Reduction::Options options{.method = method,
                                   .skipna = method == Method::kMin || method == Method::kMax};
  if (const absl::Status status = Reduction::Create(options, input.dtype(), 1).status();
      !status.ok()) {
    return InvalidArgument(view.dtype().name(), " cannot be downsampled by ",
                           kDownsampleMethodNames[static_cast<int>(how)]);
  }
  IXFORM_ASSIGN_OR_RETURN(const View reduced,
                          MakeReducedView(input, {options, {factors.begin(), factors.end()}},
                                          DescribeReduced(input, method, "downsample")));
  return reduced.AsType(view.dtype());
}

}  // namespace
}  // namespace internal

absl::StatusOr<View> View::Reduce(Statistic statistic, const Axes& axes,
                                  const ReduceOptions& options) const {
  IXFORM_ASSIGN_OR_RETURN(const View view, Select(Ellipsis()));
  return internal::NoThrow([&] { return internal::ReduceAxes(view, statistic, axes, options); });
}

absl::StatusOr<View> View::Sum(const Axes& axes, const ReduceOptions& options) const {
  return Reduce(Statistic::kSum, axes, options);
}
absl::StatusOr<View> View::Mean(const Axes& axes, const ReduceOptions& options) const {
  return Reduce(Statistic::kMean, axes, options);
}
absl::StatusOr<View> View::Var(const Axes& axes, const ReduceOptions& options) const {
  return Reduce(Statistic::kVar, axes, options);
}
absl::StatusOr<View> View::Std(const Axes& axes, const ReduceOptions& options) const {
  return Reduce(Statistic::kStd, axes, options);
}
absl::StatusOr<View> View::Min(const Axes& axes, const ReduceOptions& options) const {
  return Reduce(Statistic::kMin, axes, options);
}
absl::StatusOr<View> View::Max(const Axes& axes, const ReduceOptions& options) const {
  return Reduce(Statistic::kMax, axes, options);
}
absl::StatusOr<View> View::Count(const Axes& axes, const ReduceOptions& options) const {
  return Reduce(Statistic::kCount, axes, options);
}
absl::StatusOr<View> View::Any(const Axes& axes, const ReduceOptions& options) const {
  return Reduce(Statistic::kAny, axes, options);
}
absl::StatusOr<View> View::All(const Axes& axes, const ReduceOptions& options) const {
  return Reduce(Statistic::kAll, axes, options);
}

absl::StatusOr<View> View::Downsample(IndexSpan factors, DownsampleMethod method) const {
  if (std::ssize(factors) != rank()) {
    return internal::InvalidArgument("there are ", factors.size(), " factors for ", rank(),
                                     " dimensions");
  }
  return internal::NoThrow([&]() -> absl::StatusOr<View> {
    const bool strides = method == DownsampleMethod::kStride || domain().empty() || rank() == 0;
    std::vector<Term> steps;
    for (int d = 0; d < rank(); ++d) {
      if (factors[d] < 1) {
        return internal::InvalidArgument("the factor for ", internal::NameDimension(domain(), d),
                                         " is ", factors[d], ", but must be at least 1");
      }
      steps.emplace_back(Slice({}, {}, strides ? factors[d] : 1));
    }
    IXFORM_ASSIGN_OR_RETURN(View view, Select(Selection().Then(Selection::Mode::kNumPy, steps)));
    if (strides) return view;
    return internal::DownsampleBlocks(view, factors, method);
  });
}

}  // namespace ixform
