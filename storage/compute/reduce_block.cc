#include "ixform/storage/compute/reduce_block.h"

#include <algorithm>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// All the reductions take this many elements in turn, while they are in the nearest cache.
constexpr Index kReducedStretch = 8192;

// A block as rows, each of which is runs of elements for neighbouring totals.
struct BlockRows {
  Index length = 1;
  Index run = 1;
  std::vector<Index> offsets = {0};
};

// Only what the source reduces whole joins a run, so a run is the same for every selection.
BlockRows FindRows(const Spread& spread, const IndexDomain& block) {
  const RankVector<Grain::Axis>& axes = spread.grain.axes;
  const RankVector<Index> shape = block.shape();
  BlockRows rows;
  int outer = block.rank();
  while (outer > 0 && axes[outer - 1].is_reduced_whole) rows.length = rows.run *= shape[--outer];
  if (outer > 0 && !axes[outer - 1].is_grouped) {
    const Index factor = axes[--outer].factor;
    rows.length *= shape[outer];
    rows.run *= std::min(factor, shape[outer]);
    while (factor == 1 && outer > 0 && axes[outer - 1].factor == 1 && !axes[outer - 1].is_grouped)
      rows.length *= shape[--outer];
  }
  const RankVector<Index> strides = ContiguousStrides(ResultsOf(spread, block).shape(), 1);
  for (int d = outer - 1; d >= 0; --d) {
    const Index inner = std::ssize(rows.offsets);
    rows.offsets.resize(inner * shape[d]);
    for (Index i = shape[d] - 1; i >= 0; --i) {
      const Index result = axes[d].is_grouped
                               ? (*spread.groups)[block[d].interval.inclusive_min() + i]
                               : i / axes[d].factor;
      for (Index j = 0; j < inner; ++j)
        rows.offsets[i * inner + j] = rows.offsets[j] + result * strides[d];
    }
  }
  return rows;
}

// Takes `rows` from element `first` of each work's values.
absl::Status AddStretch(absl::Span<const BlockWork> works, Index first, const ElementRows& rows,
                        std::byte* scratch) {
  for (const auto& [reduction, dtype, values, totals] : works) {
    ElementRows own = rows;
    own.values = values + first * dtype->item_size();
    if (*dtype != reduction->input) {
      const Index casts = rows.stride == rows.length ? 1 : rows.count;
      const Index count = rows.count * rows.length / casts;
      for (Index i = 0; i < casts; ++i) {
        IXFORM_RETURN_IF_ERROR(Cast(*dtype, own.values + i * rows.stride * dtype->item_size(),
                                    reduction->input,
                                    scratch + i * count * reduction->input.item_size(), count));
      }
      own.values = scratch;
      own.stride = rows.length;
    }
    reduction->accumulator.add(own, totals);
  }
  return absl::OkStatus();
}

// How many elements each result has along dimension d.
std::vector<Index> CountsAlong(const Spread& spread, const IndexDomain& tile, int d,
                               Index results) {
  const Grain::Axis& axis = spread.grain.axes[d];
  std::vector<Index> counts(results, axis.is_grouped ? 0 : axis.factor);
  if (axis.is_grouped) {
    for (const Index group : *spread.groups) ++counts[group];
  } else {
    counts.back() = tile[d].interval.size() - (results - 1) * axis.factor;
  }
  return counts;
}

Buffer CountElementsOfEach(const Spread& spread, const IndexDomain& tile, IndexSpan results) {
  Buffer buffer(SaturatingProduct(results, sizeof(double)));
  auto* counts = reinterpret_cast<double*>(buffer.data());
  counts[0] = 1;
  Index inner = 1;
  for (int d = tile.rank() - 1; d >= 0; inner *= results[d--]) {
    const std::vector<Index> along = CountsAlong(spread, tile, d, results[d]);
    for (Index i = results[d] - 1; i >= 0; --i) {
      const auto count = static_cast<double>(along[i]);
      for (Index j = 0; j < inner; ++j) counts[i * inner + j] = counts[j] * count;
    }
  }
  return buffer;
}

// The offset of each point of a box, in C order.
std::vector<Index> OffsetsOf(IndexSpan shape, IndexSpan strides) {
  std::vector<Index> offsets;
  RankVector<Index> point(shape.size(), 0);
  do {
    offsets.push_back(Dot(point, strides));
  } while (Advance(absl::MakeSpan(point), shape));
  return offsets;
}

// A row of results at a time. The last result along any dimension may have fewer elements.
void ChooseResults(const Spread& spread, IndexSpan shape, RankVector<Index> rows,
                   const BlockWork& work, std::byte* out) {
  const Index item_size = work.dtype->item_size();
  const RankVector<Index> strides = ContiguousStrides(shape, 1);
  const Index step = spread.grain.axes.back().factor;
  const Index whole = shape.back() / step;
  rows.back() = 1;
  RankVector<Index> row(shape.size(), 0);
  RankVector<Index> sizes;
  std::vector<Index> offsets;
  std::vector<Index> partial;
  do {
    RankVector<Index> wanted;
    const std::byte* values = work.values;
    for (size_t d = 0; d < shape.size(); ++d) {
      const Index factor = spread.grain.axes[d].factor;
      wanted.push_back(std::min(factor, shape[d] - row[d] * factor));
      values += row[d] * factor * strides[d] * item_size;
    }
    if (wanted != sizes) {
      sizes = wanted;
      offsets = OffsetsOf(wanted, strides);
      wanted.back() = shape.back() % step;
      if (wanted.back() != 0) partial = OffsetsOf(wanted, strides);
    }
    work.reduction->choose(values, offsets, step, whole, out);
    out += whole * item_size;
    if (partial.empty()) continue;
    work.reduction->choose(values + whole * step * item_size, partial, step, 1, out);
    out += item_size;
  } while (Advance(absl::MakeSpan(row), rows));
}

}  // namespace

IndexDomain ResultsOf(const Spread& spread, const IndexDomain& elements) {
  IndexDomain results = spread.target.transform.domain();
  for (int d = 0; d < elements.rank(); ++d) {
    const Grain::Axis& axis = spread.grain.axes[d];
    const IndexInterval interval = elements[d].interval;
    if (axis.is_grouped) continue;
    results.internal_dimensions()[d].interval = {
        {}, interval.inclusive_min() / axis.factor, interval.inclusive_max() / axis.factor + 1};
  }
  return results;
}

absl::Status AddBlock(const Spread& spread, const IndexDomain& block,
                      absl::Span<const BlockWork> works) {
  const auto [length, run, offsets] = FindRows(spread, block);
  constexpr Index kWidestInput = 16;
  const Buffer scratch(kReducedStretch * kWidestInput);
  // Short runs of a few rows at a time make fewer passes over their totals.
  constexpr Index kRowsAtOnce = 4;
  const Index width = run <= 4 ? kReducedStretch / kRowsAtOnce : kReducedStretch;
  const Index at_once = kReducedStretch / std::min(length, width);
  std::vector<Index> shifted;
  for (Index done = 0, size = 0; done < length; done += size) {
    // A stretch is whole runs, or else a part of one.
    size = run <= width ? width / run * run : std::min(width, run - done % run);
    size = std::min(size, length - done);
    shifted = offsets;
    for (Index& offset : shifted) offset += done / run;
    for (Index row = 0; row < std::ssize(offsets); row += at_once) {
      const Index count = std::min(at_once, std::ssize(offsets) - row);
      IXFORM_RETURN_IF_ERROR(AddStretch(works, row * length + done,
                                        {nullptr, count, size, length, run, &shifted[row]},
                                        scratch.data()));
    }
  }
  return absl::OkStatus();
}

absl::Status FinishTile(const Spread& spread, const IndexDomain& tile, const BlockWork& work,
                        std::byte* out) {
  const RankVector<Index> results = ResultsOf(spread, tile).shape();
  if (work.reduction->choose != nullptr) {
    ChooseResults(spread, tile.shape(), results, work, out);
    return absl::OkStatus();
  }
  const Buffer counts = CountElementsOfEach(spread, tile, results);
  return work.reduction->Finish(work.totals, reinterpret_cast<const double*>(counts.data()), out);
}

}  // namespace ixform::internal
