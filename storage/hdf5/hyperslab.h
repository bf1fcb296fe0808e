// The elements that one side of a virtual dataset's mapping selects. HDF5 pairs those of the two
// sides in C order.

#pragma once

#include <optional>
#include <vector>

#include "ixform/storage/hdf5/library.h"
#include "ixform/transform/index_transform.h"

namespace ixform::internal::hdf5 {

// `count` blocks along one dimension. Either the count or the block may be kUnlimited.
struct Blocks {
  static constexpr Index kUnlimited = kInfIndex;

  bool is_unlimited() const { return count == kUnlimited || block == kUnlimited; }

  // How many of the indices are below `limit`, and the least limit that has `n` below it.
  Index CountBelow(Index limit) const;
  Index LimitOf(Index n) const;

  Index start = 0;
  Index stride = 1;
  Index count = 1;
  Index block = 1;
};

// A selection as the file has it. With neither of the lists, it is the whole dataset.
struct StoredSelection {
  // The caller holds the library's lock.
  static absl::StatusOr<StoredSelection> Read(hid_t space);

  std::optional<int> UnlimitedDimension() const;

  int rank = 0;
  RankVector<Blocks> regular;
  std::vector<Index> corners;  // For each box of a union, its first and its last point.
};

class Hyperslab {
 public:
  // `shape` is the dataset's. An unlimited selection ends at `limit`.
  static absl::StatusOr<Hyperslab> Create(const StoredSelection& stored, IndexSpan shape,
                                          Index limit);

  // Whether it takes all combinations of some indices along each dimension.
  bool is_product() const { return points_.empty(); }

  // How many it takes along each dimension if so, and otherwise one count of all its points.
  IndexSpan counts() const { return counts_; }

  bool Contains(IndexSpan point) const;

  // How many of its points, or of its indices along a dimension, come before this one of them.
  Index Ordinal(IndexSpan point) const;
  Index Ordinal(int dimension, Index index) const;

  // Adds, for each dimension, the indices at which the selection starts or stops.
  void AddEdges(std::vector<std::vector<Index>>& edges) const;

  // From a domain of shape counts() to the points.
  absl::StatusOr<IndexTransform> ToTransform() const;

 private:
  struct Run {
    Index start;
    Index stop;
    Index ordinal = 0;
  };

  absl::Status AddBoxes(const StoredSelection& stored);
  void MergeRuns();

  std::vector<std::vector<Run>> runs_;  // For each dimension, sorted and apart.
  RankVector<Index> counts_;
  std::vector<Index> corners_;             // Of the boxes, unless it is a product.
  std::vector<RankVector<Index>> points_;  // Sorted.
};

}  // namespace ixform::internal::hdf5
