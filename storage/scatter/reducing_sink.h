// Reduces blocks of elements that may arrive in any parts and in any order.

#pragma once

#include <memory>

#include "ixform/storage/element/reduction.h"
#include "ixform/storage/scatter/sink.h"

namespace ixform::internal {

struct ReducingOptions {
  Reduction reduction;
  Index item_size;

  // Whether a block is kept until it is whole, and then reduced in C order.
  bool in_order;

  RankVector<Index> factors;

  // The shape in which inputs tend to arrive.
  RankVector<Index> chunk_shape;
};

// The domain of `target` starts at 0, and has one point for each block. Results are made a tile at
// a time, and only tiles that are begun and not yet whole take memory.
absl::StatusOr<std::shared_ptr<Sink>> MakeReducingSink(Placement target, ReducingOptions options);

}  // namespace ixform::internal
