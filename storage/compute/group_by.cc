// Reductions by groups along an axis.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "absl/container/flat_hash_map.h"
#include "ixform/storage/compute/reduced_view.h"
#include "ixform/storage/compute/statistic.h"
#include "ixform/storage/compute/steps.h"
#include "ixform/storage/element/convert.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/full.h"
#include "ixform/transform/internal/sequence.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

struct NumberedKeys {
  std::vector<Index> firsts;  // The first position of each distinct key, in the keys' order.
  std::vector<Index> groups;
};

// `order_of` gives the place of key i in the order. Only the distinct keys are sorted.
NumberedKeys NumberBy(Index count, auto order_of) {
  using Order = decltype(order_of(0));
  absl::flat_hash_map<Order, Index> firsts;
  NumberedKeys numbered;
  std::vector<Index>& groups = numbered.groups;
  groups.reserve(count);
  PreferHugePages(groups.data(), count * Index{sizeof(Index)});
  for (Index i = 0; i < count; ++i)
    groups.push_back(firsts.try_emplace(order_of(i), i).first->second);
  std::vector<std::pair<Order, Index>> distinct(firsts.begin(), firsts.end());
  std::ranges::sort(distinct);
  // A first position gets its group's number, as a negative one, and hands it to the later ones.
  for (const auto& [order, first] : distinct) {
    groups[first] = ~std::ssize(numbered.firsts);
    numbered.firsts.push_back(first);
  }
  for (Index& group : groups) group = group < 0 ? ~group : groups[group];
  return numbered;
}

// As in numpy.unique, NaN and NaT are one key, which comes last.
absl::StatusOr<NumberedKeys> NumberKeys(const Array& keys) {
  const DataType& dtype = keys.dtype();
  const Index count = keys.num_elements();
  if (IsText(dtype))
    return NumberBy(count,
                    [&](Index i) { return TextOf(dtype, keys.data() + i * dtype.item_size()); });
  if (dtype.kind() == Kind::kComplex || dtype.kind() == Kind::kRecord)
    return InvalidArgument("keys of ", dtype.name(), " have no order");
  const DataType widest({}, IsReal(dtype) ? Kind::kFloat : Kind::kInt, 8);
  Array wide = keys;
  if (dtype.item_size() < 8) {
    IXFORM_ASSIGN_OR_RETURN(wide, Array::Allocate(widest, {count}));
    IXFORM_RETURN_IF_ERROR(Cast(dtype, keys.data(), widest, wide.data(), count));
  }
  if (IsReal(dtype)) {
    return NumberBy(count, [&](Index i) -> int64_t {
      const auto value = Load<double>(wide.data() + 8 * i);
      const auto size = std::bit_cast<int64_t>(std::abs(value));
      if (std::isnan(value)) return std::numeric_limits<int64_t>::max();
      return value < 0 ? -size : size;
    });
  }
  // With wrapping, this puts the least signed number first, or NaT last.
  uint64_t shift = dtype.kind() == Kind::kUint ? 0 : uint64_t{1} << 63;
  if (IsTime(dtype)) --shift;
  return NumberBy(count, [&](Index i) { return Load<uint64_t>(wide.data() + 8 * i) + shift; });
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
