#include "ixform/storage/scatter/reducing_sink.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/scatter/pattern.h"
#include "ixform/storage/scatter/slabs.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

using Shape = RankVector<Index>;

// The byte offset of each point of a box, in C order.
std::vector<Index> OffsetsOf(IndexSpan shape, IndexSpan strides) {
  std::vector<Index> offsets;
  Shape point(shape.size(), 0);
  do {
    offsets.push_back(Dot(point, strides));
  } while (Advance(absl::MakeSpan(point), shape));
  return offsets;
}

class ReducingSink final : public Sink {
 public:
  ReducingSink(Placement target, ReducingOptions options, ChunkGrid tiles)
      : Sink(std::move(target), options.factors),
        options_(std::move(options)),
        grid_(std::move(tiles)),
        block_size_(SaturatingProduct(options_.factors)) {}

 private:
  struct Tile {
    Shape inputs;
    Shape results;
    std::mutex mutex;
    Index received = 0;
    Buffer kept;  // The inputs if they are reduced in order, and otherwise the totals.
  };

  absl::Status Consume(const Transfer& part, const std::byte* stored, IndexSpan strides) override {
    IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(part.memory.transform, grid_));
    for (const Piece& piece : plan) {
      Transfer local{part.source, {.transform = part.memory.transform}};
      piece.internal_narrow(local.source);
      piece.internal_localize(local.memory.transform);
      const Shape key(piece.chunk().begin(), piece.chunk().end());
      const std::shared_ptr<Tile> tile = FindTile(key, piece.num_elements());
      std::unique_lock lock(tile->mutex);
      IXFORM_RETURN_IF_ERROR(Keep(*tile, std::move(local), stored, strides));
      tile->received += piece.num_elements();
      if (tile->received != SaturatingProduct(tile->inputs)) continue;
      IXFORM_ASSIGN_OR_RETURN(const Buffer results, Reduce(*tile));
      lock.unlock();
      IXFORM_RETURN_IF_ERROR(Emit(key, tile->results, results));
    }
    return absl::OkStatus();
  }

  // A reader that starts an object again delivers some elements twice, which spoils their totals.
  absl::Status Reset() override {
    tiles_.clear();
    const Index expected = SaturatingProduct(target().transform.domain().shape(), block_size_);
    if (std::exchange(received_, 0) == expected) return absl::OkStatus();
    return absl::AbortedError("the array kept changing while it was downsampled");
  }

  std::shared_ptr<Tile> FindTile(const Shape& key, Index arriving) {
    const std::lock_guard lock(mutex_);
    received_ += arriving;
    std::shared_ptr<Tile>& tile = tiles_[key];
    if (tile) return tile;
    tile = std::make_shared<Tile>();
    tile->inputs = grid_.ClippedShape(key);
    for (size_t d = 0; d < key.size(); ++d) tile->results.push_back(tile->inputs[d] / factors()[d]);
    return tile;
  }

  Buffer StartTotals(const Tile& tile) const {
    Buffer totals(SaturatingProduct(tile.results, options_.reduction.total_size));
    options_.reduction.start(totals.data(), SaturatingProduct(tile.results));
    return totals;
  }

  absl::Status Keep(Tile& tile, Transfer local, const std::byte* stored, IndexSpan strides) const {
    if (!options_.in_order) {
      if (tile.received == 0) tile.kept = StartTotals(tile);
      return Accumulate(local, stored, strides, tile.results, tile.kept.data());
    }
    if (tile.received == 0) tile.kept = Buffer(SaturatingProduct(tile.inputs, options_.item_size));
    local.memory.data = tile.kept.data();
    local.memory.byte_strides = ContiguousStrides(tile.inputs, options_.item_size);
    Pattern(local, strides, options_.item_size).CopyToMemory(stored);
    return absl::OkStatus();
  }

  absl::Status Accumulate(const Transfer& local, const std::byte* stored, IndexSpan strides,
                          IndexSpan results, std::byte* totals) const {
    return ForEachSlab(local, [&](const Transfer& slab) {
      const Buffer scratch(SaturatingProduct(slab.source.domain().shape(), options_.item_size));
      AddRows(Gather(slab.source, stored, strides, options_.item_size, scratch.data()),
              slab.memory.transform, results, totals);
      return absl::OkStatus();
    });
  }

  // `values` are in C order, and `where` gives their places among the tile's inputs.
  void AddRows(const std::byte* values, const IndexTransform& where, IndexSpan results,
               std::byte* totals) const {
    const Reduction& reduction = options_.reduction;
    const Shape strides = ContiguousStrides(results, reduction.total_size);
    Shape rows = where.domain().shape();
    int last = where.input_rank() - 1;
    while (last >= 0 && rows[last] == 1) --last;
    // A row runs along the last dimension if its totals are neighbours. Otherwise it is one value.
    RankVector<int> moving;
    for (int out = 0; out < where.output_rank(); ++out) {
      if (last >= 0 && where.maps()[out].DependsOn(last)) moving.push_back(out);
    }
    int along = -1;
    if (moving.size() == 1) {
      const OutputMap& map = where.maps()[moving[0]];
      const bool neighbours = strides[moving[0]] == reduction.total_size || results[moving[0]] == 1;
      if (map.is_strided() && map.stride() == 1 && neighbours) along = moving[0];
    }
    const Index length = along >= 0 ? std::exchange(rows[last], 1) : 1;
    const Index count = SaturatingProduct(rows);
    std::vector<Index> offsets(count);
    std::vector<Index> phases(count);
    for (int out = 0; out < where.output_rank(); ++out) {
      const Index factor = factors()[out];
      Index previous = 0;
      Index block = 0;
      ForEachOutput(where.maps()[out], where.domain(), rows, [&](Index i, Index input) {
        if (input != std::exchange(previous, input)) block = input / factor;
        offsets[i] += block * strides[out];
        if (out == along) phases[i] = input - block * factor;
      });
    }
    for (Index i = 0; i < count; ++i) {
      reduction.add(values + i * length * options_.item_size, length, phases[i],
                    along >= 0 ? factors()[along] : 1, totals + offsets[i]);
    }
  }

  absl::StatusOr<Buffer> Reduce(Tile& tile) const {
    const Reduction& reduction = options_.reduction;
    const Index item_size = options_.item_size;
    const Index count = SaturatingProduct(tile.results);
    Buffer results(count * item_size);
    if (!options_.in_order) {
      reduction.finish(tile.kept.data(), count, block_size_, results.data());
      return results;
    }
    const Shape strides = ContiguousStrides(tile.inputs, item_size);
    if (reduction.choose == nullptr) {
      IXFORM_ASSIGN_OR_RETURN(IndexDomain inputs, IndexDomain::FromShape(tile.inputs));
      const IndexTransform all = IndexTransform::Identity(std::move(inputs));
      const Buffer totals = StartTotals(tile);
      IXFORM_RETURN_IF_ERROR(Accumulate({all, {.transform = all}}, tile.kept.data(), strides,
                                        tile.results, totals.data()));
      reduction.finish(totals.data(), count, block_size_, results.data());
      return results;
    }
    Shape block_strides = strides;
    for (size_t d = 0; d < strides.size(); ++d) block_strides[d] *= factors()[d];
    const std::vector<Index> in_tile = OffsetsOf(factors(), strides);
    const std::vector<Index> in_block = OffsetsOf({block_size_}, {item_size});
    const Buffer block(block_size_ * item_size);
    std::byte* result = results.data();
    for (const Index start : OffsetsOf(tile.results, block_strides)) {
      CopyIndexed(item_size, block_size_, tile.kept.data() + start, in_tile.data(), block.data(),
                  in_block.data());
      reduction.choose(block.data(), block_size_, std::exchange(result, result + item_size));
    }
    return results;
  }

  absl::Status Emit(const Shape& key, IndexSpan shape, const Buffer& results) {
    {
      const std::lock_guard lock(mutex_);
      tiles_.erase(key);
    }
    RankVector<Dimension> box;
    for (int d = 0; d < grid_.rank(); ++d) {
      const Index first = grid_[d].Bounds(key[d]).inclusive_min() / factors()[d];
      box.push_back({IndexInterval({}, first, first + shape[d])});
    }
    const IndexTransform inside = IndexTransform::Identity(IndexDomain({}, std::move(box)));
    Placement to = target();
    IXFORM_ASSIGN_OR_RETURN(to.transform, Substitute(inside.domain(), inside.maps(), to.transform));
    Deliver(results.data(), options_.item_size, std::move(to));
    return absl::OkStatus();
  }

  const ReducingOptions options_;
  const ChunkGrid grid_;  // Of tiles, over the inputs.
  const Index block_size_;

  std::mutex mutex_;
  std::map<Shape, std::shared_ptr<Tile>> tiles_;
  Index received_ = 0;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Sink>> MakeReducingSink(Placement target, ReducingOptions options) {
  const Shape results = target.transform.domain().shape();
  const Index block_size = SaturatingProduct(options.factors);
  // A tile that is one chunk is finished as soon as it is begun.
  Shape tile;
  for (size_t d = 0; d < results.size(); ++d)
    tile.push_back(std::clamp<Index>(options.chunk_shape[d] / options.factors[d], 1, results[d]));
  for (Index& size : tile) {
    while (size > 1 &&
           SaturatingProduct(tile, options.in_order ? block_size : 1) > 2 * kSlabElements)
      size = CeilDiv<Index>(size, 2);
  }
  Shape inputs(results.size());
  for (size_t d = tile.size(); d-- > 0;) {
    while (tile[d] < results[d] && SaturatingProduct(tile, block_size) <= kSlabElements / 2)
      tile[d] = std::min(2 * tile[d], results[d]);
  }
  for (size_t d = 0; d < tile.size(); ++d) {
    tile[d] *= options.factors[d];
    inputs[d] = results[d] * options.factors[d];
  }
  IXFORM_ASSIGN_OR_RETURN(const ChunkGrid grid, ChunkGrid::Regular(tile));
  return std::make_shared<ReducingSink>(std::move(target), std::move(options), grid.Clip(inputs));
}

}  // namespace ixform::internal
