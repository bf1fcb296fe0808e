// A stored dataset, as what is appended to.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/dataset/coordinate.h"
#include "ixform/storage/dataset/variables.h"

namespace ixform::internal {

// Those of the names that are arrays of the group, described as an append along the label sees
// them.
absl::StatusOr<std::map<std::string, View>> OpenAppendedArrays(const Group& group,
                                                               const std::string& label,
                                                               const Names& names);

class AppendTarget {
 public:
  // Steps in the target's stored form: a view for each of its arrays that have the label.
  using Steps = std::vector<View>;

  static absl::StatusOr<AppendTarget> Open(const Group& group, const std::string& label);

  // Compares the dataset with the target, and converts it lazily.
  absl::StatusOr<Steps> Prepare(const Group& dataset) const;
  absl::StatusOr<Steps> Join(const std::vector<Steps>& pieces) const;

  // Appends those of the steps that the target lacks. The others must have its values.
  absl::Status Store(const Steps& steps);

  // Whether all the steps are new, and may follow those that are stored or reserved. If so they are
  // reserved, and StoreReserved must be given all that are before Store is called again.
  absl::StatusOr<bool> Reserve(const Steps& steps);
  absl::Status StoreReserved(const Steps& steps);

  // Those of the arrays that grow, as PlaceOf gives them.
  std::vector<std::string> ListPlaces() const;

  bool has_reserved() const { return reserved_ > 0; }

  // Whether the reserved steps complete the largest chunk along the label.
  bool IsChunkComplete() const;

 private:
  struct GrowingArray {
    std::string path;
    View view;
    int axis;
  };

  // The first `count` of some steps are those of the target from `start` on.
  struct Repeat {
    Index start = 0;
    Index count = 0;
  };

  AppendTarget(Group group, std::string label)
      : group_(std::move(group)), opened_(group_), label_(std::move(label)) {}

  absl::Status Load();
  absl::Status ListArrays(const Group& group, const std::string& prefix, int depth);
  Index LengthOf(const Steps& steps) const { return steps[0].shape()[arrays_[0].axis]; }
  absl::StatusOr<Steps> Cut(const Steps& steps, Index start, Index stop) const;
  absl::StatusOr<Repeat> FindRepeat(const Coordinate& fresh) const;
  absl::Status CheckStored(const Steps& steps, Repeat repeat) const;
  absl::Status TryToStore(const Steps& steps);
  absl::Status Commit(const Steps& steps);

  Group group_;
  Group opened_;  // The group as it was loaded.
  std::string label_;
  std::vector<GrowingArray> arrays_;
  Index length_ = 0;
  Index reserved_ = 0;

  // If the label has a coordinate: its place in `arrays_`, and its values with the reserved ones.
  std::optional<size_t> coordinate_;
  Coordinate known_;
  bool rises_ = false;
};

}  // namespace ixform::internal
