// Lets a sink work on what it takes in dense stretches that stay in the processor's cache.

#pragma once

#include "absl/functional/function_ref.h"
#include "ixform/storage/transfer.h"

namespace ixform::internal {

inline constexpr Index kSlabElements = Index{1} << 15;

// Visits parts of at most kSlabElements, in C order.
absl::Status ForEachSlab(const Transfer& transfer,
                         absl::FunctionRef<absl::Status(const Transfer&)> visit);

// The elements that `selection` picks from a stored array, in C order. They are copied to
// `scratch` unless they already lie so, and are aligned.
const std::byte* Gather(const IndexTransform& selection, const std::byte* stored, IndexSpan strides,
                        Index item_size, std::byte* scratch);

// Where the elements go, if they lie in memory in C order with no gaps, aligned. Otherwise null.
std::byte* FindDense(const Placement& placement, Index item_size);

// Whole rows, as many as make about `bytes`, so that each slab is one stretch of an array in C
// order.
RankVector<Index> SlabShape(IndexSpan shape, Index item_size, Index bytes = Index{4} << 20);

}  // namespace ixform::internal
