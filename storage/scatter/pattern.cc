#include "ixform/storage/scatter/pattern.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>

#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/scatter/sink.h"
#include "ixform/transform/internal/maps.h"

namespace ixform::internal {
namespace {

// Adds `count` copies of `range`, `step` apart.
void AddRepeated(ByteRange range, Index step, Index count, Index gap, std::vector<ByteRange>& out) {
  if (step < 0) {
    range.offset += step * (count - 1);
    step = -step;
  }
  if (step - range.size <= gap)
    return out.push_back({range.offset, range.size + step * (count - 1)});
  for (Index i = 0; i < count; ++i) out.push_back({range.offset + i * step, range.size});
}

}  // namespace

void MergeRanges(Index gap, std::vector<ByteRange>& ranges) {
  if (ranges.size() < 2) return;
  if (!std::ranges::is_sorted(ranges, {}, &ByteRange::offset))
    std::ranges::sort(ranges, {}, &ByteRange::offset);
  size_t last = 0;
  for (const ByteRange range : ranges) {
    if (range.offset - ranges[last].end() > gap) ranges[++last] = range;
    ranges[last].size = std::max(ranges[last].size, range.end() - ranges[last].offset);
  }
  ranges.resize(last + 1);
}

Pattern::Pattern(const Transfer& transfer, IndexSpan stored_strides, Index item_size)
    : memory_(transfer.memory.data),
      strings_(transfer.memory.strings),
      block_(item_size),
      total_bytes_(item_size) {
  const IndexDomain& domain = transfer.memory.transform.domain();
  absl::InlinedVector<Term, 16> terms;
  const auto add_terms = [&](const IndexTransform& transform, IndexSpan strides, bool is_stored) {
    Index& base = is_stored ? stored_base_ : memory_base_;
    for (size_t d = 0; d < strides.size(); ++d) {
      const OutputMap& map = transform.maps()[d];
      if (map.is_array() ||
          (map.is_strided() && domain[map.input_dimension()].interval.size() > 1)) {
        if (strides[d] != 0) terms.push_back({&map, strides[d], is_stored});
      } else {
        const Index origin =
            map.is_strided() ? domain[map.input_dimension()].interval.inclusive_min() : 0;
        base += strides[d] * MulAdd(map.offset(), map.stride(), origin);
      }
    }
  };
  add_terms(transfer.source, stored_strides, true);
  add_terms(transfer.memory.transform, transfer.memory.byte_strides, false);
  RankVector<uint32_t> groups;
  for (const Term& term : terms) Unite(groups, InputMask(*term.map));
  for (const uint32_t inputs : groups) {
    absl::InlinedVector<Term, 4> own;
    std::ranges::copy_if(terms, std::back_inserter(own),
                         [&](const Term& term) { return (InputMask(*term.map) & inputs) != 0; });
    total_bytes_ *= axes_.emplace_back(MakeAxis(domain, inputs, own)).size;
  }
  Simplify();
  if (transfer.memory.internal_sink) {
    for_sink_ = std::make_shared<ForSink>(
        transfer, RankVector<Index>(stored_strides.begin(), stored_strides.end()));
  }
}

Pattern::MaskTerms Pattern::MaskTerms::Among(absl::Span<const Term> terms, bool is_stored,
                                             Index size) {
  MaskTerms found;
  for (const Term& term : terms) {
    const IndexLayout* layout =
        term.map->is_array() ? &term.map->array().internal_layout() : nullptr;
    if (term.is_stored != is_stored || layout == nullptr || !IsWholeMask(*layout) ||
        layout->sequence->size != size ||
        (found.mask != nullptr && found.mask != layout->sequence->mask.get())) {
      found.others.push_back(term);
      continue;
    }
    found.mask = layout->sequence->mask.get();
    found.strides.resize(found.mask->shape().size());
    Index& stride = found.strides[layout->sequence->mask_axis];
    stride = MulAdd(stride, term.byte_stride, term.map->stride());
    found.first = MulAdd(found.first, term.byte_stride, term.map->offset());
  }
  return found;
}

// The coordinates of a mask are taken from its bits, all in one pass.
IndexBuffer Pattern::ListOffsets(const IndexDomain& domain, IndexSpan shape,
                                 absl::Span<const Term> terms, bool is_stored) {
  const Index size = SaturatingProduct(shape);
  const MaskTerms sum = MaskTerms::Among(terms, is_stored, size);
  IndexBuffer offsets = AllocateIndices(size);
  bool has_values = sum.mask != nullptr;
  if (has_values) sum.mask->ListOffsets(sum.first, sum.strides, offsets.get());
  for (const Term& term : sum.others) {
    if (term.is_stored != is_stored) continue;
    Index* const to = offsets.get();
    const Index stride = term.byte_stride;
    if (std::exchange(has_values, true)) {
      ForEachOutput(*term.map, domain, shape, [=](Index i, Index at) { to[i] += at * stride; });
    } else {
      ForEachOutput(*term.map, domain, shape, [=](Index i, Index at) { to[i] = at * stride; });
    }
  }
  if (!has_values) std::fill_n(offsets.get(), size, 0);
  return offsets;
}

Pattern::Axis Pattern::MakeAxis(const IndexDomain& domain, uint32_t inputs,
                                absl::Span<const Term> terms) {
  constexpr Index kShortestMeanRun = 6;
  Axis axis;
  const RankVector<Index> shape = MaskedShape(domain, inputs);
  axis.size = SaturatingProduct(shape);
  for (const Term& term : terms) {
    if (!term.is_stored) axis.nesting = std::max(axis.nesting, std::abs(term.byte_stride));
  }
  const MaskTerms sum = MaskTerms::Among(terms, /*is_stored=*/true, axis.size);
  const auto is_in_runs = [](const Term& term) {
    return !term.map->is_array() || term.map->array().is_run_encoded();
  };
  if (std::has_single_bit(inputs) && std::ranges::all_of(sum.others, is_in_runs) &&
      (sum.mask == nullptr || axis.size >= kShortestMeanRun * sum.mask->CountRuns())) {
    FindSegments(domain, std::countr_zero(inputs), sum, axis);
  } else {
    axis.stored_points = ListOffsets(domain, shape, terms, /*is_stored=*/true);
    axis.memory_points = ListOffsets(domain, shape, terms, /*is_stored=*/false);
  }
  return axis;
}

// A segment ends wherever a run of any term does.
void Pattern::FindSegments(const IndexDomain& domain, int d, const MaskTerms& sum, Axis& axis) {
  const absl::Span<const Term> terms = sum.others;
  const Index mask_step = sum.mask != nullptr ? sum.strides.back() : 0;
  axis.stored_step = mask_step;
  absl::InlinedVector<std::optional<Line>, 4> lines(terms.size());
  for (size_t t = 0; t < terms.size(); ++t) {
    const OutputMap& map = *terms[t].map;
    if (map.is_array()) lines[t].emplace(map.array().internal_layout(), d);
    Index& step = terms[t].is_stored ? axis.stored_step : axis.memory_step;
    step = MulAdd(step, terms[t].byte_stride,
                  MulAdd(0, map.stride(), lines[t] ? lines[t]->step() : 1));
  }
  const Index origin = domain[d].interval.inclusive_min();
  Index point = 0;
  const auto add_stretch = [&](Index stored, Index count) {
    for (const Index end = point + count; point < end;) {
      Segment segment{stored, 0, end - point};
      for (size_t t = 0; t < terms.size(); ++t) {
        const OutputMap& map = *terms[t].map;
        const Progression run =
            lines[t] ? lines[t]->From(point) : Progression{origin + point, segment.count};
        segment.count = std::min(segment.count, run.count);
        const Index bytes = terms[t].byte_stride * MulAdd(map.offset(), map.stride(), run.first);
        segment.stored += terms[t].is_stored ? bytes : 0;
        segment.memory += terms[t].is_stored ? 0 : bytes;
      }
      axis.segments.push_back(segment);
      point += segment.count;
      stored = MulAdd(stored, mask_step, segment.count);
    }
  };
  if (sum.mask != nullptr) {
    sum.mask->ForEachRun(sum.first, sum.strides, add_stretch);
  } else {
    add_stretch(0, axis.size);
  }
}

// Each axis keeps its direction, so the last of several values for one element still wins.
void Pattern::Simplify() {
  std::ranges::sort(axes_, std::greater(), &Axis::nesting);
  for (size_t i = axes_.size(); i-- > 0;) {
    Axis& axis = axes_[i];
    if (!axis.is_affine()) continue;
    stored_base_ += std::exchange(axis.segments[0].stored, 0);
    memory_base_ += std::exchange(axis.segments[0].memory, 0);
    if (i + 1 == axes_.size()) {
      if (!LastAxisHasRows()) continue;
      block_ *= axis.size;
    } else {
      Axis& inner = axes_[i + 1];
      if (!inner.is_affine() || axis.stored_step != inner.stored_step * inner.size ||
          axis.memory_step != inner.memory_step * inner.size)
        continue;
      inner.segments[0].count = inner.size *= axis.size;
    }
    axes_.erase(axes_.begin() + i);
  }
}

bool Pattern::LastAxisHasRows() const {
  return !axes_.empty() && axes_.back().stored_step == block_ && axes_.back().memory_step == block_;
}

// The axis to move together with the last one, if both are evenly spaced. In a transposition it is
// the one along which the stored elements are neighbours.
const Pattern::Axis* Pattern::FindAxisOfPlanes() const {
  if (axes_.size() < 2 || !axes_.back().is_affine()) return nullptr;
  // A shorter last axis would use only a cache line of memory at a time.
  const bool is_long = axes_.back().size >= 32;
  for (const Axis& axis : axes_) {
    if (is_long && axis.is_affine() &&
        RunsAcrossLines({axis.stored_step, axes_.back().stored_step}))
      return &axis;
  }
  const Axis& next = axes_[axes_.size() - 2];
  return next.is_affine() ? &next : nullptr;
}

// Calls visit(stored, memory) for each point of the axes from `axis` up to `end`.
void Pattern::ForEachOuter(size_t axis, size_t end, Index stored, Index memory, auto&& visit,
                           const Axis* skipped) const {
  if (axis < end && &axes_[axis] == skipped) ++axis;
  if (axis == end) return visit(stored, memory);
  const Axis& loop = axes_[axis];
  if (loop.stored_points) {
    for (Index i = 0; i < loop.size; ++i) {
      ForEachOuter(axis + 1, end, stored + loop.stored_points[i], memory + loop.memory_points[i],
                   visit, skipped);
    }
  }
  for (const Segment& segment : loop.segments) {
    for (Index i = 0; i < segment.count; ++i) {
      ForEachOuter(axis + 1, end, stored + segment.stored + i * loop.stored_step,
                   memory + segment.memory + i * loop.memory_step, visit, skipped);
    }
  }
}

void Pattern::CopyPlanes(const Axis& rows, std::byte* stored, bool to_memory) const {
  const Axis& columns = axes_.back();
  const PlaneSteps in_stored{rows.stored_step, columns.stored_step};
  const PlaneSteps in_memory{rows.memory_step, columns.memory_step};
  const auto copy = [&](Index stored_at, Index memory_at) {
    if (to_memory) {
      CopyPlane(block_, rows.size, columns.size, stored + stored_at, in_stored, memory_ + memory_at,
                in_memory);
    } else {
      CopyPlane(block_, rows.size, columns.size, memory_ + memory_at, in_memory, stored + stored_at,
                in_stored);
    }
  };
  ForEachOuter(0, axes_.size() - 1, stored_base_, memory_base_, copy, &rows);
}

void Pattern::Copy(std::byte* stored, bool to_memory) const {
  if (const Axis* rows = FindAxisOfPlanes()) return CopyPlanes(*rows, stored, to_memory);
  const auto strided = [&](Index stored_at, Index stored_step, Index memory_at, Index memory_step,
                           Index count) {
    if (to_memory) {
      CopyStrided(block_, count, stored + stored_at, stored_step, memory_ + memory_at, memory_step);
    } else {
      CopyStrided(block_, count, memory_ + memory_at, memory_step, stored + stored_at, stored_step);
    }
  };
  if (axes_.empty()) return strided(stored_base_, block_, memory_base_, block_, 1);
  const Axis& inner = axes_.back();
  const Index* stored_points = inner.stored_points.get();
  const Index* memory_points = inner.memory_points.get();
  ForEachOuter(0, axes_.size() - 1, stored_base_, memory_base_,
               [&](Index stored_at, Index memory_at) {
                 for (const Segment& segment : inner.segments) {
                   strided(stored_at + segment.stored, inner.stored_step,
                           memory_at + segment.memory, inner.memory_step, segment.count);
                 }
                 if (stored_points == nullptr) return;
                 if (to_memory) {
                   CopyIndexed(block_, inner.size, stored + stored_at, stored_points,
                               memory_ + memory_at, memory_points);
                 } else {
                   CopyIndexed(block_, inner.size, memory_ + memory_at, memory_points,
                               stored + stored_at, stored_points);
                 }
               });
}

void Pattern::CopyToMemory(const std::byte* stored) const {
  if (for_sink_) {
    const Transfer& transfer = for_sink_->transfer;
    return transfer.memory.internal_sink->Take(transfer, stored, for_sink_->stored_strides);
  }
  Copy(const_cast<std::byte*>(stored), /*to_memory=*/true);
  if (strings_ == nullptr) return;
  ForEachRow([&](Index /*stored_offset*/, MutableBytes row) {
    strings_->KeepAll(
        {reinterpret_cast<std::string_view*>(row.data()), row.size() / sizeof(std::string_view)});
  });
}

void Pattern::CopyFromMemory(std::byte* stored) const { Copy(stored, /*to_memory=*/false); }

Index Pattern::CountRows() const {
  const Index blocks = total_bytes_ / block_;
  return LastAxisHasRows()
             ? blocks / axes_.back().size * static_cast<Index>(axes_.back().segments.size())
             : blocks;
}

void Pattern::ForEachRow(absl::FunctionRef<void(Index, MutableBytes)> visit) const {
  const Segment one_block{0, 0, 1};
  const bool has_rows = LastAxisHasRows();
  const auto segments =
      has_rows ? absl::MakeConstSpan(axes_.back().segments) : absl::MakeConstSpan(&one_block, 1);
  ForEachOuter(0, axes_.size() - (has_rows ? 1 : 0), stored_base_, memory_base_,
               [&](Index stored, Index memory) {
                 for (const Segment& segment : segments) {
                   visit(stored + segment.stored,
                         MutableBytes(memory_ + memory + segment.memory, segment.count * block_));
                 }
               });
}

void Pattern::AddStoredRanges(Index gap, std::vector<ByteRange>& ranges) const {
  // Short steps go first, since they merge into few ranges for the long ones to repeat.
  absl::InlinedVector<const Axis*, 4> order;
  for (const Axis& axis : axes_) order.push_back(&axis);
  std::ranges::sort(order, {}, [](const Axis* axis) {
    return axis->stored_points ? std::numeric_limits<Index>::max() : std::abs(axis->stored_step);
  });
  std::vector<ByteRange> inner = {{stored_base_, block_}};
  std::vector<ByteRange> outer;
  for (const Axis* axis : order) {
    outer.clear();
    for (const Segment& segment : axis->segments) {
      for (const ByteRange& range : inner) {
        AddRepeated({range.offset + segment.stored, range.size}, axis->stored_step, segment.count,
                    gap, outer);
      }
    }
    if (const Index* points = axis->stored_points.get()) {
      const auto [low, high] = std::ranges::minmax(absl::Span(points, axis->size));
      // So many points leave few gaps worth skipping, and sorting them would cost more.
      const bool crowded = axis->size / 4 > (high - low) / std::max<Index>(gap, 1);
      for (const ByteRange& range : inner) {
        if (crowded) {
          outer.push_back({range.offset + low, range.size + high - low});
          continue;
        }
        for (Index i = 0; i < axis->size; ++i)
          outer.push_back({range.offset + points[i], range.size});
      }
    }
    MergeRanges(gap, outer);
    inner.swap(outer);
  }
  ranges.insert(ranges.end(), inner.begin(), inner.end());
}

}  // namespace ixform::internal
