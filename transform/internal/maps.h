// Operations on output maps that composition, selection and planning share.

#pragma once

#include "absl/status/statusor.h"
#include "ixform/transform/index_transform.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/sequence.h"

namespace ixform::internal {

// Empty in a way that no later slice can undo.
bool IsExplicitlyEmpty(const IndexDomain& domain);

// Puts a well-formed map in normal form, and checks that its constants and arrays stay finite.
absl::Status Normalize(OutputMap& map, bool domain_is_empty);

// { offset + stride * x }, as an interval, for x in `interval`. Infinite bounds stay infinite.
absl::StatusOr<IndexInterval> Image(IndexInterval interval, Index offset, Index stride);

// The bounds of { x : offset + stride * x in `bounds` }, without the label.
absl::StatusOr<Dimension> Preimage(const Dimension& bounds, Index offset, Index stride);

// An interval that holds the map's outputs on a domain that is not empty. It comes from an array's
// summary, at once, if that lies inside `enough`. Otherwise it is exact.
absl::StatusOr<IndexInterval> OutputRange(const OutputMap& map, const IndexDomain& domain,
                                          IndexInterval enough);

// Checks that the outputs on a domain that is not empty lie inside the limits of target[d].
absl::Status CheckOutputs(const OutputMap& map, const IndexDomain& domain,
                          const IndexDomain& target, int d);

// x -> outer(maps(x)) on `domain`, for maps that are known to stay inside the limits of `outer`.
absl::StatusOr<IndexTransform> Substitute(IndexDomain domain, absl::Span<const OutputMap> maps,
                                          const IndexTransform& outer);

// The same, for maps that may not be in normal form.
absl::StatusOr<IndexTransform> Reindex(RankVector<Dimension> dimensions, RankVector<OutputMap> maps,
                                       const IndexTransform& outer);

// Dimension d of the result is dimension order[d] of `transform`. `order` is a permutation.
absl::StatusOr<IndexTransform> Permute(const IndexTransform& transform,
                                       absl::Span<const int> order);

// The value of the map at `position`, which counts from the domain's origin.
inline Wide Evaluate(const OutputMap& map, const IndexDomain& domain, IndexSpan position) {
  if (map.is_constant()) return map.offset();
  const int d = map.input_dimension();
  const Index input =
      map.is_array() ? map.array()(position) : domain[d].interval.inclusive_min() + position[d];
  return map.offset() + Wide{map.stride()} * input;
}

// Calls visit(i, output) in C order for the box of `shape` at the domain's origin.
void ForEachOutput(const OutputMap& map, const IndexDomain& domain, IndexSpan shape, auto&& visit) {
  const Index offset = map.offset();
  const Index stride = map.stride();
  if (map.is_array()) {
    ForEachValue(map.array().internal_layout(), shape,
                 [&visit, offset, stride](Index i, Index value) {
                   visit(i, MulAdd(offset, stride, value));
                 });
    return;
  }
  const int d = map.is_strided() ? map.input_dimension() : kMaxRank;
  const Index origin = map.is_strided() ? domain[d].interval.inclusive_min() : 0;
  Index i = 0;
  ForEachLineStart(shape, [&](IndexSpan start, int axis, Index size) {
    const Index first = MulAdd(offset, stride, origin + (d < axis ? start[d] : 0));
    const Index step = d == axis ? stride : 0;
    for (Index j = 0; j < size; ++j) visit(i++, MulAdd(first, step, j));
  });
}

// A bit for each input dimension that the map depends on.
inline uint32_t InputMask(const OutputMap& map) {
  if (!map.is_array()) return map.is_strided() ? uint32_t{1} << map.input_dimension() : 0;
  uint32_t mask = 0;
  const IndexSpan shape = map.array().shape();
  for (size_t d = 0; d < shape.size(); ++d) mask |= uint32_t{shape[d] != 1} << d;
  return mask;
}

// Adds `mask` to a list of disjoint sets, uniting it with those that it meets.
inline void Unite(RankVector<uint32_t>& sets, uint32_t mask) {
  if (mask == 0) return;
  size_t place = sets.size();
  for (size_t i = sets.size(); i-- > 0;) {
    if ((sets[i] & mask) == 0) continue;
    mask |= sets[i];
    sets.erase(sets.begin() + i);
    place = i;
  }
  sets.insert(sets.begin() + place, mask);
}

// The domain's shape in the dimensions of `mask`, and 1 in the others.
inline RankVector<Index> MaskedShape(const IndexDomain& domain, uint32_t mask) {
  RankVector<Index> shape(domain.rank(), 1);
  for (int d = 0; d < domain.rank(); ++d) {
    if ((mask >> d & 1) != 0) shape[d] = domain[d].interval.size();
  }
  return shape;
}

}  // namespace ixform::internal
