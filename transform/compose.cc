// Composition: first the bounds are propagated and checked, then the maps are substituted.

#include <algorithm>
#include <bit>
#include <optional>

#include "ixform/transform/index_transform.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

// Of two bounds on one side, an explicit one wins; between two of a kind, the tighter.
void Tighten(Dimension& bounds, const Dimension& other) {
  Index lower = bounds.interval.inclusive_min();
  Index upper = bounds.interval.exclusive_max();
  if (bounds.implicit_lower == other.implicit_lower) {
    lower = std::max(lower, other.interval.inclusive_min());
  } else if (bounds.implicit_lower) {
    lower = other.interval.inclusive_min();
  }
  if (bounds.implicit_upper == other.implicit_upper) {
    upper = std::min(upper, other.interval.exclusive_max());
  } else if (bounds.implicit_upper) {
    upper = other.interval.exclusive_max();
  }
  // The bounds may have crossed, but only one of them may be used.
  bounds.interval = {{}, lower, upper};
  bounds.implicit_lower &= other.implicit_lower;
  bounds.implicit_upper &= other.implicit_upper;
}

absl::Status ReplaceImplicitBounds(const IndexTransform& inner, const IndexDomain& target, int d,
                                   Dimension& dimension) {
  std::optional<Dimension> inferred;
  for (int out = 0; out < target.rank(); ++out) {
    const OutputMap& map = inner.maps()[out];
    if (!map.is_strided() || map.input_dimension() != d) continue;
    IXFORM_ASSIGN_OR_RETURN(Dimension bounds, Preimage(target[out], map.offset(), map.stride()));
    if (inferred) Tighten(bounds, *inferred);
    inferred = std::move(bounds);
  }
  if (!inferred) return absl::OkStatus();
  const Index lower = (dimension.implicit_lower ? *inferred : dimension).interval.inclusive_min();
  const Index upper = (dimension.implicit_upper ? *inferred : dimension).interval.exclusive_max();
  dimension.interval = {{}, lower, std::max(lower, upper)};
  dimension.implicit_lower &= inferred->implicit_lower;
  dimension.implicit_upper &= inferred->implicit_upper;
  return absl::OkStatus();
}

// One term of a position in a sequence: multiplier * array[x].
struct ArrayTerm {
  const IndexLayout* layout;
  Index multiplier;
};

// Runs that index runs give runs, without a visit to each element.
IndexArray GatherRuns(const IndexLayout& base, ArrayTerm term, int axis) {
  Line positions(*term.layout, axis);
  const Index stride = MulAdd(base.strides[axis], term.multiplier, positions.step());
  RunBuilder runs(MulAdd(0, base.sequence->step, stride));
  positions.ForEachProgression([&](Progression part) {
    const Index start =
        MulAdd(MulAdd(base.offset, base.strides[axis], runs.size()), term.multiplier, part.first);
    Line(*base.sequence, start, stride, part.count).ForEachProgression([&](Progression values) {
      runs.Append(values.first, values.count);
    });
  });
  return std::move(runs).Finish(base.shape);
}

// Reads the sequence of `base` at base.offset + base.strides · x + the sum of the terms.
IndexArray Gather(const IndexLayout& base, absl::Span<const ArrayTerm> terms, uint32_t varying) {
  const Sequence& sequence = *base.sequence;
  const bool one_line = terms.size() == 1 && std::has_single_bit(varying);
  const int axis = std::countr_zero(varying);
  if (one_line && !sequence.is_dense() && !terms[0].layout->sequence->is_dense()) {
    return GatherRuns(base, terms[0], axis);
  }
  const Index size = SaturatingProduct(base.shape);
  IndexBuffer buffer = AllocateIndices(size);
  Index* values = buffer.get();
  if (one_line && sequence.is_dense() && base.strides[axis] == 0) {
    Line(*terms[0].layout, axis)
        .ForEach(0, [values, from = sequence.values.get(), offset = base.offset,
                     multiplier = terms[0].multiplier](Index i, Index value) {
          values[i] = from[MulAdd(offset, multiplier, value)];
        });
    return AdoptDense(std::move(buffer), base.shape);
  }
  Index done = 0;
  ForEachLineStart(base.shape, [&](IndexSpan start, int along, Index count) {
    const Index first = MulAdd(base.offset, 1, Dot(start, base.strides));
    for (Index i = 0; i < count; ++i) values[done++] = MulAdd(first, base.strides[along], i);
  });
  for (const ArrayTerm& term : terms) {
    ForEachValue(*term.layout, base.shape,
                 [values, multiplier = term.multiplier](Index i, Index value) {
                   values[i] = MulAdd(values[i], multiplier, value);
                 });
  }
  Line all(sequence, 0, 1, sequence.size);
  for (Index i = 0; i < size; ++i) values[i] = all[values[i]];
  return AdoptDense(std::move(buffer), base.shape);
}

// Every position that this reaches is inside the array, so wrapped partial sums do no harm.
IndexArray SubstituteInArray(const IndexDomain& domain, absl::Span<const OutputMap> maps,
                             const IndexDomain& outer_domain, const IndexLayout& outer) {
  IndexLayout layout{outer.sequence, outer.offset, {}, RankVector<Index>(domain.rank(), 0)};
  RankVector<ArrayTerm> terms;
  uint32_t varying = 0;
  for (size_t d = 0; d < maps.size(); ++d) {
    const OutputMap& map = maps[d];
    if (outer.strides[d] == 0) continue;
    Index first = MulAdd(map.offset(), -1, outer_domain[d].interval.inclusive_min());
    if (map.is_array()) {
      terms.push_back({&map.array().internal_layout(), MulAdd(0, outer.strides[d], map.stride())});
      varying |= InputMask(map);
    } else if (map.is_strided()) {
      const int input = map.input_dimension();
      first = MulAdd(first, map.stride(), domain[input].interval.inclusive_min());
      if (domain[input].interval.size() > 1) {
        layout.strides[input] = MulAdd(layout.strides[input], outer.strides[d], map.stride());
      }
    }
    layout.offset = MulAdd(layout.offset, outer.strides[d], first);
  }
  for (int d = 0; d < domain.rank(); ++d) varying |= uint32_t{layout.strides[d] != 0} << d;
  layout.shape = MaskedShape(domain, varying);
  return terms.empty() ? IndexArray(std::move(layout)) : Gather(layout, terms, varying);
}

}  // namespace

absl::StatusOr<IndexTransform> Substitute(IndexDomain domain, absl::Span<const OutputMap> maps,
                                          const IndexTransform& outer) {
  return NoThrow([&]() -> absl::StatusOr<IndexTransform> {
    const bool empty = IsExplicitlyEmpty(domain);
    RankVector<OutputMap> composed;
    for (const OutputMap& map : outer.maps()) {
      if (map.is_constant()) {
        composed.push_back(map);
      } else if (map.is_array()) {
        composed.push_back(empty
                               ? OutputMap::Constant(0)
                               : OutputMap::Array(SubstituteInArray(domain, maps, outer.domain(),
                                                                    map.array().internal_layout()),
                                                  map.offset(), map.stride()));
      } else {
        const OutputMap& inner = maps[map.input_dimension()];
        const Wide wide_offset = map.offset() + Wide{map.stride()} * inner.offset();
        const Wide wide_stride = Wide{map.stride()} * inner.stride();
        if (!FitsIndex(wide_offset) || !FitsIndex(wide_stride)) {
          return OutOfRange(map.offset(), " + ", map.stride(), " * (", inner.ToString(),
                            ") overflows 64 bits");
        }
        const auto offset = static_cast<Index>(wide_offset);
        const auto stride = static_cast<Index>(wide_stride);
        composed.push_back(inner.is_array()
                               ? OutputMap::Array(inner.array(), offset, stride)
                               : OutputMap::Strided(inner.input_dimension(), offset, stride));
      }
      IXFORM_RETURN_IF_ERROR(Normalize(composed.back(), empty));
    }
    return IndexTransform({}, std::move(domain), std::move(composed));
  });
}

absl::StatusOr<IndexTransform> Reindex(RankVector<Dimension> dimensions, RankVector<OutputMap> maps,
                                       const IndexTransform& outer) {
  IXFORM_ASSIGN_OR_RETURN(IndexDomain domain, IndexDomain::Create(std::move(dimensions)));
  const bool empty = IsExplicitlyEmpty(domain);
  for (OutputMap& map : maps) IXFORM_RETURN_IF_ERROR(Normalize(map, empty));
  return Substitute(std::move(domain), maps, outer);
}

absl::StatusOr<IndexTransform> Permute(const IndexTransform& transform,
                                       absl::Span<const int> order) {
  RankVector<Dimension> dimensions;
  RankVector<OutputMap> maps(order.size());
  for (const int old : order) {
    maps[old] = OutputMap::Strided(static_cast<int>(dimensions.size()));
    dimensions.push_back(transform.domain()[old]);
  }
  return Substitute(IndexDomain({}, std::move(dimensions)), maps, transform);
}

}  // namespace internal

absl::StatusOr<IndexTransform> IndexTransform::Then(const IndexTransform& next) const {
  if (output_rank() != next.input_rank()) {
    return internal::InvalidArgument("a transform with ", output_rank(),
                                     " outputs cannot feed one with ", next.input_rank(),
                                     " inputs");
  }
  RankVector<Dimension> dimensions = domain_.dimensions();
  for (int d = 0; d < input_rank(); ++d) {
    if (!dimensions[d].implicit_lower && !dimensions[d].implicit_upper) continue;
    IXFORM_RETURN_IF_ERROR(internal::ReplaceImplicitBounds(*this, next.domain_, d, dimensions[d]));
  }
  IndexDomain domain({}, std::move(dimensions));
  if (!internal::IsExplicitlyEmpty(domain_)) {
    for (int d = 0; d < output_rank(); ++d) {
      // Where there is no limit, a stride may carry a far bound past the index limits harmlessly.
      const IndexInterval limits = next.domain_[d].limits();
      if (!limits.has_lower_bound() && !limits.has_upper_bound()) continue;
      IXFORM_RETURN_IF_ERROR(internal::CheckOutputs(maps_[d], domain, next.domain_, d));
    }
  }
  return internal::Substitute(std::move(domain), maps_, next);
}

}  // namespace ixform
