// Where a selection meets a chunk grid: one piece for each chunk that it touches, made on demand.
//
//   absl::StatusOr<Plan> plan = Plan::Create(transform, grid);
//   for (const Piece& piece : *plan) Fetch(piece.chunk(), *piece.ChunkTransform());
//
// A shard is the same step again: plan a piece's ChunkTransform on the grid of inner chunks.
// Strided and sorted selections cost a search for each touched chunk. Other index arrays cost one
// radix sort of their points, in Create. Nothing depends on how many chunks the grid has.

#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/resolve/chunk_grid.h"
#include "ixform/transform/index_transform.h"
#include "ixform/transform/result.h"

namespace ixform {
namespace internal {
struct PlanState;
class CellCursor;
}  // namespace internal

// The selected elements of one chunk. A piece may be copied, and is valid as long as its plan.
// Its two transforms share a domain, own their data, and fail only for lack of memory.
class Piece {
 public:
  // The chunk's position in the grid.
  IndexSpan chunk() const { return chunk_; }

  Index num_elements() const;

  // True only if every element of the chunk is selected.
  bool CoversChunk() const;

  // Where the elements lie, counted from the chunk's first index.
  absl::StatusOr<IndexTransform> ChunkTransform() const;

  // Where the elements go: to the domain of the planned transform. Elements that repeat one
  // another keep their order.
  absl::StatusOr<IndexTransform> ResultTransform() const;

  // Changes a transform on the planned domain into one on the piece's. It may throw bad_alloc.
  void internal_narrow(IndexTransform& transform) const;
  // The same for the planned transform, whose outputs then count from the chunk's first index.
  void internal_localize(IndexTransform& transform) const;

 private:
  friend class Plan;
  IndexTransform ListPoints() const;

  struct Cell {
    Index begin;
    Index end;
  };

  const internal::PlanState* plan_ = nullptr;
  RankVector<Index> chunk_;
  RankVector<Cell> cells_;  // One for each component.
};

class Plan {
 public:
  // Stepping allocates nothing, and overwrites the piece that the iterator showed before.
  class Iterator {
   public:
    using value_type = Piece;
    using difference_type = std::ptrdiff_t;

    Iterator(Iterator&&) noexcept;
    Iterator& operator=(Iterator&&) noexcept;
    ~Iterator();

    const Piece& operator*() const { return piece_; }
    const Piece* operator->() const { return &piece_; }
    Iterator& operator++();
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return done_; }

   private:
    friend class Plan;
    explicit Iterator(const internal::PlanState& plan);
    void Seek(size_t component, Index begin);

    Piece piece_;
    std::vector<internal::CellCursor> cursors_;
    bool done_;
  };

  // The domain must be finite, and the outputs must lie inside the grid's extent.
  static RangeResult<Plan> Create(IndexTransform transform, ChunkGrid grid);

  Iterator begin() const { return Iterator(*state_); }
  std::default_sentinel_t end() const { return {}; }

  // Does not visit the pieces: it costs the sum of the counts along each axis, at most.
  Index CountPieces() const;

  // The sum of the full sizes of the touched chunks, or the largest Index if that is less.
  Index CountChunkElements() const;

 private:
  explicit Plan(std::shared_ptr<const internal::PlanState> state) : state_(std::move(state)) {}

  std::shared_ptr<const internal::PlanState> state_;
};

}  // namespace ixform
