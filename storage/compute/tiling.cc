#include "ixform/storage/compute/tiling.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "ixform/storage/base/memory_limit.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/view/cuts.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

using Sizes = RankVector<Index>;

// A block of this size stays in the processor's cache, and hides the cost of planning it.
constexpr Index kBlockElements = Index{1} << 17;
constexpr Index kRowElements = Index{1} << 12;

// Where grids differ, a block grows up to this size so that few chunks are decoded twice.
constexpr Index kLargeBlockElements = Index{1} << 23;

constexpr Index kMostWorkingBytes = Index{256} << 20;

// The size of a large block where the order of additions does not depend on it.
Index CountLargeBlockElements() {
  return std::min<Index>(kLargeBlockElements, WorkingMemory() / sizeof(double));
}

Index RoundUpTo(Index value, Index multiple) { return CeilDiv(value, multiple) * multiple; }

// Makes dimension d a multiple of what it was, with no more than `most` elements in all.
void GrowAlong(Sizes& sizes, int d, Index length, Index most) {
  sizes[d] = std::min(length, sizes[d] * std::max<Index>(most / SaturatingProduct(sizes), 1));
}

// Operands that are chunked along different dimensions have no common block of a sensible size.
void ShrinkToLargestChunk(Sizes& sizes, IndexSpan least, const View& input, Index most) {
  if (SaturatingProduct(sizes) <= most) return;
  for (const Source* source : AllSources(*input.source())) {
    if (const std::optional<ChunkLayout>& layout = source->info().layout;
        layout && !source->info().domain.empty())
      most = std::max(
          most, SaturatingProduct(layout->chunks.ChunkShape(Sizes(layout->chunks.rank(), 0))));
  }
  for (size_t d = 0; d < sizes.size(); ++d) {
    const Index size = std::exchange(sizes[d], 1);
    sizes[d] =
        std::min(size, std::max<Index>(most / SaturatingProduct(sizes) / least[d], 1) * least[d]);
  }
}

// Each tile of a reduction goes through all the files of a long join, and so opens them again.
Index CountBlockElements(const View& input, const Grain& grain) {
  constexpr size_t kManyMembers = 16;
  const auto is_split = [](const Grain::Axis& axis) { return axis.split != 0; };
  const auto is_long = [](const Source* source) { return source->members().size() > kManyMembers; };
  const bool sweeps = std::ranges::any_of(grain.axes, is_split) &&
                      std::ranges::any_of(AllSources(*input.source()), is_long);
  return sweeps ? 8 * kBlockElements : kBlockElements;
}

Index FindReach(IndexSpan sizes, IndexSpan shape, Index most) {
  int cut = 0;
  for (size_t d = 0; d < sizes.size(); ++d) cut += sizes[d] < shape[d] ? 1 : 0;
  const Index room = most / SaturatingProduct(sizes);
  Index reach = 16;
  while (reach > 1 && SaturatingProduct(Sizes(cut, reach)) > room) --reach;
  return reach;
}

absl::StatusOr<Sizes> ChooseSizes(const View& input, const Grain& grain, bool is_small) {
  const Sizes shape = input.shape();
  Sizes sizes = shape;
  if (!is_small) {
    IXFORM_ASSIGN_OR_RETURN(sizes, TypicalChunkShape(input, SplitUnit::kChunks));
  }
  Sizes least;
  for (int d = 0; d < input.rank(); ++d) {
    const Grain::Axis& axis = grain.axes[d];
    least.push_back(axis.split != 0 ? axis.split : axis.factor);
    sizes[d] = std::min(shape[d], axis.split != 0 ? axis.split : RoundUpTo(sizes[d], axis.factor));
  }
  if (is_small) return sizes;
  ShrinkToLargestChunk(sizes, least, input, CountLargeBlockElements());
  const Index most = CountBlockElements(input, grain);
  for (int d = input.rank() - 1; d >= 0; --d) {
    if (grain.axes[d].split == 0) GrowAlong(sizes, d, shape[d], most);
  }
  return sizes;
}

// Finds where the blocks along one dimension end: between chunks, and at multiples of `multiple`.
struct BlockEnds {
  // No further than `last`, unless there is none by then.
  Index NextCut(Index position, Index last) const {
    while (position <= last && position < end) {
      const Index cut = RoundUpTo(cuts.Next(d, position), multiple);
      if (std::exchange(position, cut) == cut) break;
    }
    return std::min(position, end);
  }

  Index After(Index start) const {
    if (end - start <= size) return end;
    for (Index step = size; step > 0; step /= 2) {
      if (const Index cut = NextCut(start + step, start + size); cut <= start + size) return cut;
    }
    const Index furthest = start + std::min(SaturatingProduct({size, reach}), end - start);
    return std::min(NextCut(start + size, furthest), furthest);
  }

  const Cuts& cuts;
  int d;
  Index size;
  Index reach;
  Index multiple;
  Index end;
};

}  // namespace

Index WorkingMemory() {
  // With less, chunks would be decoded many times over to save little.
  constexpr Index kLeastBytes = Index{8} << 20;
  return std::max(MemoryLimit::Apply(kMostWorkingBytes), kLeastBytes);
}

Grain Grain::OfReduction(const View& input, IndexSpan chunk_shape, RankVector<Axis> axes,
                         bool may_split) {
  const Sizes shape = input.shape();
  const int rank = input.rank();
  Sizes sizes;
  for (int d = 0; d < rank; ++d) sizes.push_back(std::min(chunk_shape[d], shape[d]));
  ShrinkToLargestChunk(sizes, Sizes(rank, 1), input, kLargeBlockElements);
  for (int d = rank - 1; d >= 0; --d) GrowAlong(sizes, d, shape[d], kRowElements);
  // A few chunks for a whole result are worth more than the cache, since no totals are merged.
  const Index most =
      std::clamp(SaturatingProduct(sizes, 8), kBlockElements, kLargeBlockElements / 2);
  for (int d = rank - 1; d >= 0; --d) {
    Axis& axis = axes[d];
    axis.is_reduced_whole = axis.factor == shape[d] && !axis.is_grouped;
    const Index size = std::exchange(sizes[d], std::max(sizes[d], axis.factor));
    if (!axis.is_grouped && (!may_split || axis.factor <= size || SaturatingProduct(sizes) <= most))
      continue;
    sizes[d] = size;
    GrowAlong(sizes, d, axis.factor, kBlockElements);
    axis.split = sizes[d];
  }
  return {std::move(axes), FindReach(sizes, shape, kLargeBlockElements)};
}

absl::StatusOr<Tiling> Tiling::Create(const View& input, const Grain& grain, bool is_small) {
  const Sizes shape = input.shape();
  IXFORM_ASSIGN_OR_RETURN(const Sizes sizes, ChooseSizes(input, grain, is_small));
  Cuts cuts;
  if (sizes != shape) {
    IXFORM_ASSIGN_OR_RETURN(cuts, Cuts::Of(input, SplitUnit::kChunks));
  }
  const Index reach = FindReach(sizes, shape, CountLargeBlockElements());
  Tiling tiling;
  for (int d = 0; d < input.rank(); ++d) {
    const Grain::Axis& axis = grain.axes[d];
    const bool is_split = axis.split != 0;
    Edges& edges = tiling.axes_.emplace_back();
    BlockEnds ends{cuts,    d, sizes[d], is_split ? grain.reach : reach, is_split ? 1 : axis.factor,
                   shape[d]};
    for (Index start = 0; start < shape[d]; start = edges.blocks.back()) {
      IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
      if (is_split) ends.end = std::min(shape[d], RoundUpTo(start + 1, axis.factor));
      edges.blocks.push_back(ends.After(start));
      if (!is_split || edges.blocks.back() == ends.end)
        edges.tiles.push_back(std::ssize(edges.blocks) - 1);
    }
  }
  return tiling;
}

Index Tiling::CountTiles() const {
  Sizes counts;
  for (const Edges& edges : axes_) counts.push_back(std::ssize(edges.tiles) - 1);
  return SaturatingProduct(counts);
}

Tiling::Tile Tiling::TileAt(Index number) const {
  Tile tile(axes_.size());
  for (size_t d = axes_.size(); d-- > 0;) {
    const Index count = std::ssize(axes_[d].tiles) - 1;
    tile[d] = std::exchange(number, number / count) % count;
  }
  return tile;
}

IndexDomain Tiling::Box(const Tile& tile) const {
  RankVector<Dimension> box;
  for (size_t d = 0; d < axes_.size(); ++d) {
    const auto& [blocks, tiles] = axes_[d];
    box.push_back({IndexInterval({}, blocks[tiles[tile[d]]], blocks[tiles[tile[d] + 1]])});
  }
  return {{}, std::move(box)};
}

Index Tiling::CountBlocks(const Tile& tile) const {
  Sizes counts;
  for (size_t d = 0; d < axes_.size(); ++d)
    counts.push_back(axes_[d].tiles[tile[d] + 1] - axes_[d].tiles[tile[d]]);
  return SaturatingProduct(counts);
}

IndexDomain Tiling::Block(const Tile& tile, Index number) const {
  RankVector<Dimension> box(axes_.size());
  for (size_t d = axes_.size(); d-- > 0;) {
    const auto& [blocks, tiles] = axes_[d];
    const Index count = tiles[tile[d] + 1] - tiles[tile[d]];
    const Index block = tiles[tile[d]] + std::exchange(number, number / count) % count;
    box[d].interval = {{}, blocks[block], blocks[block + 1]};
  }
  return {{}, std::move(box)};
}

RankVector<Index> Tiling::LargestBlock() const {
  Sizes largest;
  for (const Edges& edges : axes_) {
    Index& size = largest.emplace_back(1);
    for (size_t i = 1; i < edges.blocks.size(); ++i)
      size = std::max(size, edges.blocks[i] - edges.blocks[i - 1]);
  }
  return largest;
}

Parallelism Tiling::Width(int concurrency, Index element_bytes, Index more_bytes) const {
  constexpr Index kMostWaiting = 64;
  const Index bytes = std::min(SaturatingProduct(LargestBlock(), element_bytes), kMaxFiniteIndex) +
                      std::min(more_bytes, kMaxFiniteIndex);
  // Each core may have a block of any size, unless the operation has a limit of its own.
  const Index most =
      MemoryLimit::Apply(std::max(kMostWorkingBytes, SaturatingProduct({bytes, concurrency})));
  const auto total = static_cast<int>(
      std::clamp<Index>(most / bytes, 1, std::max<Index>(kMostWaiting, concurrency)));
  return {std::min(concurrency, total), total};
}

absl::StatusOr<IndexTransform> SortingOrder(const IndexTransform& selection, uint32_t dimensions) {
  const IndexDomain& domain = selection.domain();
  RankVector<Dimension> from_zero = domain.dimensions();
  RankVector<OutputMap> maps;
  for (int d = 0; d < domain.rank(); ++d) {
    const IndexInterval interval = domain[d].interval;
    from_zero[d] = {.interval = {{}, 0, interval.size()}, .label = domain[d].label};
    maps.push_back(OutputMap::Strided(d, interval.inclusive_min()));
    const auto list = std::ranges::find_if(selection.maps(), [d](const OutputMap& map) {
      return map.is_array() && !map.array().is_run_encoded() && InputMask(map) == uint32_t{1} << d;
    });
    if ((dimensions >> d & 1) == 0 || list == selection.maps().end()) continue;
    IXFORM_ASSIGN_OR_RETURN(const std::vector<Index> values, list->array().ToVector());
    if (std::ranges::is_sorted(values)) continue;
    std::vector<Index> order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](Index i) { return values[i]; });
    IXFORM_ASSIGN_OR_RETURN(const IndexArray sorted, IndexArray::From(order));
    maps.back() = OutputMap::Array(PlaceAxes(sorted, d, domain.rank()), interval.inclusive_min());
  }
  return IndexTransform::Create(IndexDomain({}, std::move(from_zero)), std::move(maps));
}

}  // namespace ixform::internal
