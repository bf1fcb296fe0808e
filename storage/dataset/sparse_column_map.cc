#include "ixform/storage/dataset/sparse_column_map.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ixform::internal::csr {

ColumnMap::ColumnMap(std::vector<Index> sources) : sources_(std::move(sources)) {
  constexpr Index kLongestTable = Index{1} << 22;
  for (Index i = 0; i < std::ssize(sources_); ++i) {
    if (sources_[i] >= 0) targets_.push_back(i);
  }
  std::ranges::stable_sort(targets_, {}, [this](Index target) { return sources_[target]; });
  const Index last = targets_.empty() ? 0 : sources_[targets_.back()];
  if (std::max(last, std::ssize(targets_)) > kLongestTable) return;
  starts_.resize(last + 2);
  for (const Index target : targets_) ++starts_[sources_[target] + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

absl::Span<const Index> ColumnMap::Search(Index stored) const {
  const auto found = std::ranges::equal_range(targets_, stored, {},
                                              [this](Index target) { return sources_[target]; });
  return {targets_.data() + (found.begin() - targets_.begin()), found.size()};
}

}  // namespace ixform::internal::csr
