// Which stored column of a sparse matrix each column of a view shows.

#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ixform/transform/index.h"

namespace ixform::internal::csr {

class ColumnMap {
 public:
  // A source of -1 gives a column of zeros.
  explicit ColumnMap(std::vector<Index> sources);

  const std::vector<Index>& sources() const { return sources_; }

  // The view's columns that show a stored one, which is not negative.
  absl::Span<const Index> TargetsOf(Index stored) const {
    if (starts_.empty()) return Search(stored);
    if (stored + 1 >= std::ssize(starts_)) return {};
    return {targets_.data() + starts_[stored], starts_[stored + 1] - starts_[stored]};
  }

 private:
  absl::Span<const Index> Search(Index stored) const;

  std::vector<Index> sources_;
  std::vector<Index> targets_;         // In the order of their sources.
  std::vector<std::uint32_t> starts_;  // In `targets_`, by source. Empty if it would be too long.
};

}  // namespace ixform::internal::csr
