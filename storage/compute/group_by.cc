// Reductions by groups along an axis.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ixform/storage/compute/reduced_view.h"
#include "ixform/storage/compute/statistic.h"
#include "ixform/storage/compute/steps.h"
#include "ixform/storage/element/convert.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/full.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

struct NumberedKeys {
  std::vector<Index> firsts;  // The first position of each distinct key, in the keys' order.
  std::vector<Index> groups;
};

// `order_of` gives an element's place in the order.
NumberedKeys NumberBy(const Array& keys, auto order_of) {
  std::vector<std::pair<decltype(order_of(nullptr)), Index>> sorted;
  sorted.reserve(keys.num_elements());
  for (Index i = 0; i < keys.num_elements(); ++i)
    sorted.emplace_back(order_of(keys.data() + i * keys.dtype().item_size()), i);
  std::sort(sorted.begin(), sorted.end());
  NumberedKeys numbered{.groups = std::vector<Index>(sorted.size())};
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (i == 0 || sorted[i].first != sorted[i - 1].first)
      numbered.firsts.push_back(sorted[i].second);
    numbered.groups[sorted[i].second] = std::ssize(numbered.firsts) - 1;
  }
  return numbered;
}

// As in numpy.unique, NaN and NaT are one key, which comes last.
absl::StatusOr<NumberedKeys> NumberKeys(const Array& keys) {
  const DataType& dtype = keys.dtype();
  if (IsText(dtype))
    return NumberBy(keys, [&](const std::byte* key) { return TextOf(dtype, key); });
  if (dtype.kind() == Kind::kComplex || dtype.kind() == Kind::kRecord)
    return InvalidArgument("keys of ", dtype.name(), " have no order");
  return NumberBy(keys, [&](const std::byte* key) -> Wide {
    constexpr Wide kLast = Wide{1} << 64;
    if (!IsReal(dtype)) {
      const Wide value = LoadInteger(dtype, key);
      return IsTime(dtype) && value == std::numeric_limits<int64_t>::min() ? kLast : value;
    }
    const double value = LoadReal(dtype, key);
    const auto size = std::bit_cast<int64_t>(std::abs(value));
    if (std::isnan(value)) return kLast;
    return value < 0 ? -size : size;
  });
}

}  // namespace
}  // namespace internal

absl::StatusOr<GroupedView> View::GroupBy(const Operand& keys, const DimensionId& axis) const {
  IXFORM_ASSIGN_OR_RETURN(const int d, domain().Find(axis));
  IXFORM_ASSIGN_OR_RETURN(const View view, Select(Ellipsis()));
  IXFORM_ASSIGN_OR_RETURN(const View given, keys.internal_view());
  IXFORM_RETURN_IF_ERROR(internal::CheckNotEncoded(given, "groupby"));
  const Dimension& along = view.domain()[d];
  if (given.shape() != RankVector<Index>{along.interval.size()}) {
    return internal::InvalidArgument("keys of shape ", internal::Tuple(given.shape()),
                                     " do not fit ", internal::NameDimension(domain(), d),
                                     ", which has size ", along.interval.size());
  }
  if (const std::string& label = given.domain()[0].label;
      !label.empty() && !along.label.empty() && label != along.label) {
    return internal::InvalidArgument("the keys lie along \"", label, "\", not ",
                                     internal::NameDimension(domain(), d));
  }
  return internal::NoThrow([&]() -> absl::StatusOr<GroupedView> {
    IXFORM_ASSIGN_OR_RETURN(const Array all, given.Read());
    IXFORM_ASSIGN_OR_RETURN(internal::NumberedKeys numbered, internal::NumberKeys(all));
    IXFORM_ASSIGN_OR_RETURN(const IndexArray firsts, IndexArray::From(numbered.firsts));
    IXFORM_ASSIGN_OR_RETURN(View distinct, FromArray(all));
    IXFORM_ASSIGN_OR_RETURN(distinct, distinct.Select(firsts));
    IXFORM_ASSIGN_OR_RETURN(Array listed, distinct.Read());
    return GroupedView(view, d, std::move(listed),
                       std::make_shared<const std::vector<Index>>(std::move(numbered.groups)));
  });
}

absl::StatusOr<View> GroupedView::Reduce(Statistic statistic, const ReduceOptions& options) const {
  using internal::Reduction;
  const auto reduce = [&](const View& input,
                          const Reduction::Options& how) -> absl::StatusOr<View> {
    SourceInfo info = internal::DescribeReduced(input, how.method, "groupby");
    if (!input.domain().empty())
      return internal::MakeReducedView(
          input, {how, RankVector<Index>(input.rank(), 1), groups_, axis_}, std::move(info));
    IXFORM_ASSIGN_OR_RETURN(const Reduction reduction, Reduction::Create(how, input.dtype(), 1));
    info.dtype = reduction.result;
    info.domain.internal_dimensions()[axis_].interval = {{}, 0, keys_.num_elements()};
    return internal::Constant(std::move(info), 0);
  };
  return internal::NoThrow(
      [&] { return internal::ComputeStatistic(view_, statistic, options, reduce); });
}

absl::StatusOr<View> GroupedView::Sum(const ReduceOptions& options) const {
  return Reduce(Statistic::kSum, options);
}
absl::StatusOr<View> GroupedView::Mean(const ReduceOptions& options) const {
  return Reduce(Statistic::kMean, options);
}
absl::StatusOr<View> GroupedView::Var(const ReduceOptions& options) const {
  return Reduce(Statistic::kVar, options);
}
absl::StatusOr<View> GroupedView::Std(const ReduceOptions& options) const {
  return Reduce(Statistic::kStd, options);
}
absl::StatusOr<View> GroupedView::Min(const ReduceOptions& options) const {
  return Reduce(Statistic::kMin, options);
}
absl::StatusOr<View> GroupedView::Max(const ReduceOptions& options) const {
  return Reduce(Statistic::kMax, options);
}
absl::StatusOr<View> GroupedView::Count(const ReduceOptions& options) const {
  return Reduce(Statistic::kCount, options);
}
absl::StatusOr<View> GroupedView::Any(const ReduceOptions& options) const {
  return Reduce(Statistic::kAny, options);
}
absl::StatusOr<View> GroupedView::All(const ReduceOptions& options) const {
  return Reduce(Statistic::kAll, options);
}

}  // namespace ixform
