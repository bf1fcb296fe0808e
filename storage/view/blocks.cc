#include "ixform/storage/blocks.h"

#include <algorithm>

#include "ixform/storage/base/memory_limit.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/view/cuts.h"
#include "ixform/storage/view/footprint.h"
#include "ixform/storage/view/repeats.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::Cuts;
using internal::GrowToFit;
using internal::InvalidArgument;
using internal::RoomAlong;
using internal::ShrinkToFit;
using Shape = RankVector<Index>;

// The smallest shape that cuts no chunk, if that fits, and then grown from the last dimension on.
Shape SizesByChunks(const Cuts& cuts, IndexSpan shape, IndexSpan chunk, Index most) {
  Shape sizes;
  for (int d = 0; d < std::ssize(shape); ++d) {
    // The first chunk may be selected only in part.
    const Index first = cuts.Next(d, 1);
    const Index second = first < shape[d] ? cuts.Next(d, first + 1) : first;
    sizes.push_back(std::max({first, second - first, chunk[d]}));
  }
  return GrowToFit(ShrinkToFit(ShrinkToFit(sizes, most, chunk), most), shape, most);
}

Index LargestCell(const GridAxis& axis) {
  Index largest = axis.regular_size();
  for (const GridAxis::Run& run : axis.runs()) largest = std::max(largest, run.size);
  return largest;
}

// It grows first where a chunk is cut most often, since each cut means decoding it once more.
Shape SizesByGrid(const ChunkGrid& grid, IndexSpan shape, IndexSpan chunk, Index most) {
  Shape cell;
  for (int d = 0; d < grid.rank(); ++d) cell.push_back(std::min(LargestCell(grid[d]), shape[d]));
  Shape sizes = cell;
  const auto cuts = [&](int d) {
    return static_cast<double>(chunk[d]) / static_cast<double>(sizes[d]);
  };
  const auto grown = [&](int d) {
    const Index room = std::min(2 * sizes[d], RoomAlong(sizes, d, most));
    return room >= shape[d] ? shape[d] : room / cell[d] * cell[d];
  };
  while (true) {
    int best = -1;
    for (int d = grid.rank() - 1; d >= 0; --d) {
      if (grown(d) > sizes[d] && (best < 0 || cuts(d) > cuts(best))) best = d;
    }
    if (best < 0) return sizes;
    sizes[best] = grown(best);
  }
}

// No sample tells how long the text is elsewhere, so a block also has only a few chunks of it.
absl::StatusOr<Index> CountTextsInBlock(const View& view, const BlockOptions& options) {
  constexpr Index kRoomForChunk = Index{16} << 20;
  constexpr Index kFewTexts = 32;  // Tiny chunks are not worth a block each.
  const auto has_chunks = [](const Source* source) { return source->info().layout.has_value(); };
  if (std::ranges::none_of(internal::AllSources(*view.source()), has_chunks))
    return kMaxFiniteIndex;
  IXFORM_ASSIGN_OR_RETURN(Shape chunk, internal::TypicalChunkShape(view, options.unit));
  for (int d = 1; options.c_order && d < view.rank(); ++d) chunk[d] = view.shape()[d];
  const Index chunks = std::max<Index>(options.memory / kRoomForChunk, 1);
  return std::max(internal::SaturatingProduct(chunk, chunks), kFewTexts);
}

absl::Status CheckGrid(const ChunkGrid& grid, const IndexDomain& domain) {
  if (grid.rank() != domain.rank())
    return InvalidArgument("the grid has rank ", grid.rank(), ", but the view has ", domain.rank());
  for (int d = 0; d < grid.rank(); ++d) {
    if (grid[d].extent().exclusive_max() < domain[d].interval.size())
      return InvalidArgument("the grid ends inside ", internal::NameDimension(domain, d));
  }
  return absl::OkStatus();
}

}  // namespace

struct Blocks::State {
  // Where the block that starts at `start` along dimension d ends.
  Index End(int d, Index start) const {
    const Index limit = start + sizes[d];
    if (limit >= shape[d]) return shape[d];
    if (grid) return (*grid)[d].Bounds((*grid)[d].ChunkOf(limit)).inclusive_min();
    if (sizes[d] == 1 || cuts.Next(d, limit) == limit) return limit;
    // The last cut before the limit. If there is none, a chunk has to be shared.
    Index found = start;
    for (Index past = limit; past - found > 1;) {
      const Index middle = found + (past - found) / 2;
      if (const Index cut = cuts.Next(d, middle); cut <= limit) {
        found = cut;
      } else {
        past = middle;
      }
    }
    return found > start ? found : limit;
  }

  View view;
  Index memory;
  Cuts cuts;
  std::optional<ChunkGrid> grid;
  Shape shape;
  Shape sizes;  // The most that a block has.
  Shape origin;
  bool done;
};

Selection Block::selection() const {
  std::vector<Term> slices;
  slices.reserve(origin.size());
  for (size_t d = 0; d < origin.size(); ++d)
    slices.emplace_back(Slice(origin[d], origin[d] + shape[d]));
  return Selection().Then(Selection::Mode::kNumPy, std::move(slices));
}

Blocks::Blocks(std::unique_ptr<State> state) : state_(std::move(state)) {}
Blocks::Blocks(Blocks&&) noexcept = default;
Blocks& Blocks::operator=(Blocks&&) noexcept = default;
Blocks::~Blocks() = default;

absl::StatusOr<Blocks> Blocks::Create(const View& whole, const BlockOptions& options) {
  if (options.memory < 1) return InvalidArgument("the memory is ", options.memory, " bytes");
  if (options.grid && options.c_order)
    return InvalidArgument("blocks cannot both follow a grid and be in C order");
  IXFORM_ASSIGN_OR_RETURN(const Index count, whole.domain().CountElements());
  IXFORM_ASSIGN_OR_RETURN(const View view, internal::KeepingRepeats(whole));
  if (options.grid) IXFORM_RETURN_IF_ERROR(CheckGrid(*options.grid, view.domain()));
  return internal::NoThrow([&]() -> absl::StatusOr<Blocks> {
    const Shape shape = view.shape();
    auto state = std::make_unique<State>(view, options.memory, Cuts(), options.grid, shape, shape,
                                         Shape(shape.size(), 0), count == 0);
    Index each = view.dtype().item_size();
    if (count > 1 && options.memory > each) {
      IXFORM_ASSIGN_OR_RETURN(each, internal::MemoryPerElement(view));
    }
    Index most = std::max<Index>(options.memory / std::max<Index>(each, 1), 1);
    if (count > 1 && most > 1 && view.dtype().is_variable_length()) {
      IXFORM_ASSIGN_OR_RETURN(const Index texts, CountTextsInBlock(view, options));
      most = std::min(most, texts);
    }
    if (count <= most) return Blocks(std::move(state));
    IXFORM_ASSIGN_OR_RETURN(const Shape chunk, internal::TypicalChunkShape(view, options.unit));
    if (options.grid) {
      state->sizes = SizesByGrid(*options.grid, shape, chunk, most);
      return Blocks(std::move(state));
    }
    IXFORM_ASSIGN_OR_RETURN(state->cuts, Cuts::Of(view, options.unit));
    if (options.c_order) {
      state->sizes = ShrinkToFit(shape, most);
    } else {
      state->sizes = SizesByChunks(state->cuts, shape, chunk, most);
    }
    return Blocks(std::move(state));
  });
}

std::optional<Block> Blocks::Next() {
  State& state = *state_;
  if (state.done) return std::nullopt;
  Block block{state.origin};
  for (int d = 0; d < std::ssize(state.shape); ++d)
    block.shape.push_back(state.End(d, state.origin[d]) - state.origin[d]);
  for (size_t d = state.shape.size(); d-- > 0;) {
    state.origin[d] += block.shape[d];
    if (state.origin[d] < state.shape[d]) return block;
    state.origin[d] = 0;
  }
  state.done = true;
  return block;
}

absl::StatusOr<Array> Blocks::Read(const Block& block) const {
  // Less would only keep the threads from working side by side.
  constexpr Index kLeastWorkingMemory = Index{16} << 20;
  const internal::MemoryLimit limit(std::max(state_->memory, kLeastWorkingMemory));
  IXFORM_ASSIGN_OR_RETURN(const View part, state_->view.Select(block.selection()));
  return part.Read();
}

absl::Status ForEachBlock(const View& view, const BlockOptions& options,
                          absl::FunctionRef<absl::Status(const Block&, const Array&)> visit) {
  IXFORM_ASSIGN_OR_RETURN(Blocks blocks, Blocks::Create(view, options));
  return internal::NoThrow([&]() -> absl::Status {
    while (const std::optional<Block> block = blocks.Next()) {
      IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
      IXFORM_ASSIGN_OR_RETURN(const Array values, blocks.Read(*block));
      IXFORM_RETURN_IF_ERROR(visit(*block, values));
    }
    return absl::OkStatus();
  });
}

}  // namespace ixform
