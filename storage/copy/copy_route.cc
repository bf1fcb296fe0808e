#include "ixform/storage/copy/copy_route.h"

#include <algorithm>
#include <set>
#include <utility>

#include "ixform/storage/chunked/object_writer.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

double Cuts(Index chunk, Index block) {
  return static_cast<double>(chunk) / static_cast<double>(block);
}

// About how often each chunk is decoded, when it is read in such blocks.
double CountDecodings(IndexSpan chunk, IndexSpan block) {
  double count = 1;
  for (size_t d = 0; d < chunk.size(); ++d) count *= std::max(1.0, Cuts(chunk[d], block[d]));
  return count;
}

// Grows `unit` by whole multiples, first where it cuts `other` most often.
RankVector<Index> GrowBlock(IndexSpan unit, IndexSpan other, IndexSpan shape, Index most_elements,
                            bool is_greedy) {
  const int rank = static_cast<int>(shape.size());
  RankVector<Index> sizes(unit.begin(), unit.end());
  RankVector<bool> is_full(rank, false);
  while (true) {
    int best = -1;
    for (int d = rank - 1; d >= 0; --d) {
      if (sizes[d] >= shape[d] || is_full[d]) continue;
      if (best < 0 || Cuts(other[d], sizes[d]) > Cuts(other[best], sizes[best])) best = d;
    }
    if (best < 0 || (!is_greedy && sizes[best] >= other[best])) return sizes;
    const Index count = sizes[best] / unit[best];
    const Index room = most_elements / (SaturatingProduct(sizes) / sizes[best]) / unit[best];
    is_full[best] = room < 2 * count;
    sizes[best] = std::min(std::clamp(room, count, 2 * count) * unit[best], shape[best]);
  }
}

// Joins the cells of `grid` into blocks of at most `block`.
absl::StatusOr<ChunkGrid> JoinCells(const ChunkGrid& grid, IndexSpan shape, IndexSpan block) {
  RankVector<GridAxis> axes;
  for (int d = 0; d < grid.rank(); ++d) {
    std::vector<GridAxis::Run> runs;
    for (Index start = 0; grid[d].regular_size() == 0 && start < shape[d];
         start += runs.back().size) {
      const Index end = start + block[d] >= shape[d]
                            ? shape[d]
                            : grid[d].Bounds(grid[d].ChunkOf(start + block[d])).inclusive_min();
      runs.push_back({end - start});
    }
    IXFORM_ASSIGN_OR_RETURN(
        GridAxis axis, runs.empty() ? GridAxis::Regular(block[d]) : GridAxis::Rectilinear(runs));
    axes.push_back(axis.Clip(shape[d]));
  }
  return ChunkGrid(std::move(axes));
}

// The stretches between the edges of both.
std::vector<Index> CommonSizes(const GridAxis& a, const GridAxis& b, Index length) {
  std::vector<Index> sizes;
  for (Index start = 0; start < length; start += sizes.back()) {
    sizes.push_back(std::min({a.Bounds(a.ChunkOf(start)).exclusive_max(),
                              b.Bounds(b.ChunkOf(start)).exclusive_max(), length}) -
                    start);
  }
  return sizes;
}

RankVector<Index> Clipped(IndexSpan sizes, IndexSpan shape) {
  RankVector<Index> clipped;
  for (size_t d = 0; d < shape.size(); ++d) clipped.push_back(std::min(sizes[d], shape[d]));
  return clipped;
}

// The positions whose outputs lie in an object, or nothing. The view's origin is 0.
std::optional<Block> PartInView(const View& view, const ChunkGrid& grid, IndexSpan object) {
  Block part{RankVector<Index>(view.rank(), 0), view.shape()};
  for (int out = 0; out < grid.rank(); ++out) {
    const OutputMap& map = view.transform().maps()[out];
    const IndexInterval bounds = grid[out].Bounds(object[out]);
    Wide low = Wide{bounds.inclusive_min()} - map.offset();
    Wide high = Wide{bounds.inclusive_max()} - map.offset();
    if (map.is_constant()) {
      if (low > 0 || high < 0) return std::nullopt;
      continue;
    }
    if (map.stride() < 0) low = -std::exchange(high, -low);
    const Wide step = std::abs(map.stride());
    const int d = map.input_dimension();
    const Wide first = std::max<Wide>(part.origin[d], CeilDiv(std::max<Wide>(low, 0), step));
    const Wide end = std::min<Wide>(part.origin[d] + part.shape[d], high < 0 ? 0 : high / step + 1);
    if (first >= end) return std::nullopt;
    part.origin[d] = static_cast<Index>(first);
    part.shape[d] = static_cast<Index>(end - first);
  }
  return part;
}

}  // namespace

absl::StatusOr<CopyRoute> ChooseRoute(IndexSpan shape, IndexSpan source_chunk,
                                      const ChunkGrid& target, Index most_elements, bool is_greedy,
                                      bool may_use_intermediate) {
  const RankVector<Index> chunk = Clipped(source_chunk, shape);
  const RankVector<Index> object = Clipped(LargestChunk(target), shape);
  const RankVector<Index> written = GrowBlock(object, chunk, shape, most_elements, is_greedy);
  CopyRoute route;
  IXFORM_ASSIGN_OR_RETURN(route.write_blocks, JoinCells(target, shape, written));

  RankVector<Index> unit = chunk;
  while (SaturatingProduct(unit) > std::max<Index>(most_elements, 1)) {
    Index& longest = *std::ranges::max_element(unit);
    longest = CeilDiv<Index>(longest, 2);
  }
  const RankVector<Index> read = GrowBlock(unit, written, shape, most_elements, is_greedy);
  // Writing and reading the intermediate array costs about as much as two more decodings.
  if (!may_use_intermediate || CountDecodings(chunk, written) <= CountDecodings(chunk, read) + 2)
    return route;
  IXFORM_ASSIGN_OR_RETURN(const ChunkGrid read_blocks, ChunkGrid::Regular(read));
  route.read_blocks = read_blocks.Clip(shape);
  // Small enough that the memory for chunks in flight has room for many threads.
  const Index most_in_chunk = std::max(most_elements / 64, Index{1} << 16);
  RankVector<Index> largest;
  for (int d = 0; d < target.rank(); ++d) largest.push_back(std::min(read[d], written[d]));
  for (int d = 0; d < target.rank(); ++d) {
    largest[d] = CeilDiv(largest[d], CeilDiv(SaturatingProduct(largest), most_in_chunk));
    std::vector<Index> sizes;
    for (const Index size : CommonSizes(read_blocks[d], route.write_blocks[d], shape[d])) {
      for (Index done = 0; done < size; done += largest[d])
        sizes.push_back(std::min(largest[d], size - done));
    }
    route.intermediate_chunks.emplace_back(sizes);
  }
  return route;
}

std::optional<std::vector<Block>> FindStoredParts(const View& view) {
  // Listing pays only if the view touches many objects, and no tiny share of them.
  constexpr Index kFewObjects = 256;
  constexpr Index kSmallestShare = 64;
  constexpr Index kManyObjects = Index{1} << 24;
  const SourceInfo& info = view.info();
  if (!info.layout || std::ranges::any_of(view.transform().maps(), &OutputMap::is_array))
    return std::nullopt;
  const ChunkGrid& grid = info.layout->objects();
  const absl::StatusOr<Plan> selected = Plan::Create(view.transform(), grid);
  const absl::StatusOr<Plan> whole = Plan::Create(IndexTransform::Identity(info.domain), grid);
  if (!selected.ok() || !whole.ok()) return std::nullopt;
  const Index touched = selected->CountPieces();
  if (touched < std::clamp(whole->CountPieces() / kSmallestShare, kFewObjects, kManyObjects))
    return std::nullopt;
  // If it cannot be listed, reading every object gives the values or the cause.
  const auto stored = view.source()->ListStored();
  if (!stored.ok()) return std::nullopt;
  std::vector<Block> parts;
  for (const RankVector<Index>& object : *stored) {
    if (std::optional<Block> part = PartInView(view, grid, object))
      parts.push_back(*std::move(part));
  }
  if (std::ssize(parts) > touched / 8) return std::nullopt;
  return parts;
}

std::vector<Block> BlocksAround(const std::vector<Block>& parts, const ChunkGrid& grid) {
  std::set<RankVector<Index>> cells;
  for (const Block& part : parts) {
    RankVector<Index> first;
    RankVector<Index> counts;
    for (int d = 0; d < grid.rank(); ++d) {
      first.push_back(grid[d].ChunkOf(part.origin[d]));
      counts.push_back(grid[d].ChunkOf(part.origin[d] + part.shape[d] - 1) - first[d] + 1);
    }
    RankVector<Index> step(grid.rank(), 0);
    do {
      RankVector<Index> cell = first;
      for (int d = 0; d < grid.rank(); ++d) cell[d] += step[d];
      cells.insert(std::move(cell));
    } while (Advance(absl::MakeSpan(step), counts));
  }
  std::vector<Block> blocks;
  blocks.reserve(cells.size());
  for (const RankVector<Index>& cell : cells)
    blocks.push_back({grid.ChunkOrigin(cell), grid.ClippedShape(cell)});
  return blocks;
}

}  // namespace ixform::internal
