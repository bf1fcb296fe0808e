#include "ixform/transform/selection.h"

#include <algorithm>
#include <numeric>

#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/numpy_indexing.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

absl::StatusOr<IndexTransform> Reorder(const IndexTransform& transform,
                                       const std::optional<std::vector<DimensionId>>& ids) {
  RankVector<int> order(transform.input_rank());
  std::iota(order.rbegin(), order.rend(), 0);
  if (ids) {
    if (ids->size() != order.size()) {
      return internal::InvalidArgument("a transpose names ", ids->size(), " of ", order.size(),
                                       " dimensions");
    }
    IXFORM_ASSIGN_OR_RETURN(order, transform.domain().FindAll(*ids));
  }
  return internal::Permute(transform, order);
}

}  // namespace

absl::Status Term::TooLarge(std::uint64_t index) {
  return internal::OutOfRange("index ", index, " is outside the index limits of ±",
                              kMaxFiniteIndex);
}

Term Mask(absl::Span<const bool> values, IndexSpan shape) {
  if (std::ranges::any_of(shape, [](Index size) { return size < 0; }) ||
      internal::Product(shape) != static_cast<Index>(values.size())) {
    return {internal::Unchecked(),
            internal::InvalidArgument(values.size(), " values do not fill a mask of shape ",
                                      internal::Tuple(shape))};
  }
  return internal::MaskFromBytes(reinterpret_cast<const std::byte*>(values.data()), shape);
}

Term Mask(const std::vector<bool>& values) {
  const std::vector<char> bytes(values.begin(), values.end());
  return internal::MaskFromBytes(reinterpret_cast<const std::byte*>(bytes.data()),
                                 {static_cast<Index>(bytes.size())});
}

Selection Selection::Then(Mode mode, std::vector<Term> terms) const {
  Selection longer = *this;
  longer.steps_.emplace_back(Indexing{mode, std::move(terms)});
  return longer;
}

Selection Selection::Transpose(Order order) const {
  Selection longer = *this;
  longer.steps_.emplace_back(std::move(order));
  return longer;
}

absl::StatusOr<IndexTransform> Selection::Apply(IndexTransform transform) const {
  for (const auto& step : steps_) {
    const auto* indexing = std::get_if<Indexing>(&step);
    IXFORM_ASSIGN_OR_RETURN(transform,
                            indexing != nullptr
                                ? internal::ApplyTerms(transform, indexing->mode, indexing->terms)
                                : Reorder(transform, std::get<Order>(step)));
  }
  return transform;
}

}  // namespace ixform
