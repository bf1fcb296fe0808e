// Ranks chunk shapes for the selections that matter, without writing a copy in each.
//
//   absl::StatusOr<Advice> advice = Advise({{*frame, 10}, {*time_series, 1}});

#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/view.h"

namespace ixform {

struct WeightedView {
  View view;
  double weight = 1;
};

struct AdviseOptions {
  // A reader's chunks in flight, and a writer's shard, must fit in this.
  Index memory = Index{512} << 20;

  // The chunk shapes to rank. If there are none, it searches for good ones.
  std::vector<std::vector<Index>> candidates;
};

struct Advice {
  struct Shape {
    RankVector<Index> chunks;
    RankVector<Index> shards;  // Empty where there are too few chunks to need them.
    double seconds = 0;        // The weighted sum of the predicted times.
  };

  // Measured on the array, on one thread.
  double seconds_per_request = 0;
  double seconds_per_chunk = 0;
  double seconds_per_byte = 0;

  std::vector<Shape> ranking;  // The best first.
};

// The views must be of one stored array, of which it reads a few chunks. The prediction is for a
// copy with the same codecs in the same place.
absl::StatusOr<Advice> Advise(const std::vector<WeightedView>& reads,
                              const AdviseOptions& options = {});

}  // namespace ixform
