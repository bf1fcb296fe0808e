// Streams a view of any size through a bounded amount of memory.
//
//   absl::Status status = ForEachBlock(view, {.memory = 64 << 20},
//                                      [&](const Block& block, const Array& values) { ... });

#pragma once

#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ixform/resolve/chunk_grid.h"
#include "ixform/storage/view.h"

namespace ixform {

struct BlockOptions {
  // Bounds the bytes of a block's elements. A block has at least one element, or one cell of
  // `grid`.
  Index memory = Index{256} << 20;

  // What blocks do not share, as far as the memory allows.
  SplitUnit unit = SplitUnit::kChunks;

  // If set, each block is whole cells of this grid over the view's positions.
  std::optional<ChunkGrid> grid;

  // Whether each block is the next stretch of the view in C order. It excludes `grid`.
  bool c_order = false;
};

// A box of positions in a view, which count from 0.
struct Block {
  RankVector<Index> origin;
  RankVector<Index> shape;

  // Selects the box, from that view or from another of its shape.
  Selection selection() const;
};

// Cuts a view into blocks that cover it once, in C order of their origins. An empty view has none.
// It works each block out when it is asked for, and reads only a few samples of text, for its
// length.
class Blocks {
 public:
  static absl::StatusOr<Blocks> Create(const View& view, const BlockOptions& options = {});

  Blocks(Blocks&&) noexcept;
  Blocks& operator=(Blocks&&) noexcept;
  ~Blocks();

  // Empty after the last.
  std::optional<Block> Next();

  // What the blocks share, as those of t - t.mean(0) do the mean, is computed once.
  absl::StatusOr<Array> Read(const Block& block) const;

 private:
  struct State;
  explicit Blocks(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// Reads each block in turn, and calls `visit` on the caller's thread. It stops at the first error.
absl::Status ForEachBlock(const View& view, const BlockOptions& options,
                          absl::FunctionRef<absl::Status(const Block&, const Array& values)> visit);

}  // namespace ixform
