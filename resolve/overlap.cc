#include "ixform/resolve/overlap.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

#include "ixform/resolve/plan.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

constexpr Index kMostComparedPoints = Index{1} << 26;

// Plans one output on the stretches before, inside and after `wanted`.
absl::StatusOr<std::optional<IndexTransform>> PointsAlong(const IndexTransform& transform, int d,
                                                          IndexInterval wanted) {
  const IndexDomain& domain = transform.domain();
  IXFORM_ASSIGN_OR_RETURN(IndexTransform one,
                          IndexTransform::Create(domain, {transform.maps()[d]}));
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain reach, one.OutputBox());
  const IndexInterval all = reach[0].interval;
  const IndexInterval inside = Intersect(all, wanted);
  if (inside.empty()) return std::nullopt;
  if (inside == all) return IndexTransform::Identity(domain);
  std::vector<GridAxis::Run> runs;
  const Index before = inside.inclusive_min() - all.inclusive_min();
  for (const Index size : {before, inside.size(), all.size() - before - inside.size()}) {
    if (size > 0) runs.push_back({size});
  }
  IXFORM_ASSIGN_OR_RETURN(const GridAxis axis, GridAxis::Rectilinear(runs));
  IXFORM_ASSIGN_OR_RETURN(
      const IndexTransform from_zero,
      IndexTransform::Create(reach, {OutputMap::Strided(0, -all.inclusive_min())}));
  IXFORM_ASSIGN_OR_RETURN(one, one.Then(from_zero));
  IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(std::move(one), ChunkGrid({axis})));
  for (const Piece& piece : plan) {
    if (piece.chunk()[0] == (before > 0 ? 1 : 0)) return piece.ResultTransform();
  }
  return std::nullopt;
}

// first, first + step, ... last, with a step above 0.
struct Steps {
  Wide first;
  Wide step;
  Wide last;
};

Steps StepsOf(const OutputMap& map, const IndexDomain& domain) {
  if (map.is_constant()) return {map.offset(), 1, map.offset()};
  const IndexInterval inputs = domain[map.input_dimension()].interval;
  const Wide one_end = map.offset() + Wide{map.stride()} * inputs.inclusive_min();
  const Wide other_end = map.offset() + Wide{map.stride()} * inputs.inclusive_max();
  return {std::min(one_end, other_end), map.stride() < 0 ? -Wide{map.stride()} : map.stride(),
          std::max(one_end, other_end)};
}

Wide FloorMod(Wide a, Wide b) { return a - FloorDiv(a, b) * b; }

// By the Chinese remainder theorem.
bool StepsMeet(const Steps& a, const Steps& b) {
  // Euclid's algorithm keeps factor * a.step equal to divisor, modulo b.step.
  Wide divisor = a.step;
  Wide factor = 1;
  for (Wide rest = b.step, other = 0; rest != 0;) {
    const Wide times = divisor / rest;
    divisor = std::exchange(rest, divisor - times * rest);
    factor = std::exchange(other, factor - times * other);
  }
  if ((b.first - a.first) % divisor != 0) return false;
  const Wide count = b.step / divisor;
  const Wide period = a.step * count;
  const Wide steps = FloorMod(FloorMod((b.first - a.first) / divisor, count) * factor, count);
  const Wide low = std::max(a.first, b.first);
  return low + FloorMod(a.first + steps * a.step - low, period) <= std::min(a.last, b.last);
}

// The values of the outputs in the set `outputs`, point by point.
absl::StatusOr<std::vector<std::vector<Index>>> ListOutputs(const IndexTransform& transform,
                                                            uint32_t outputs) {
  uint32_t inputs = 0;
  for (int d = 0; d < transform.output_rank(); ++d) {
    if ((outputs >> d & 1) != 0) inputs |= InputMask(transform.maps()[d]);
  }
  const RankVector<Index> shape = MaskedShape(transform.domain(), inputs);
  const Index count = SaturatingProduct(shape);
  if (count > kMostComparedPoints)
    return TooLarge("comparing ", count, " points is past the limit of ", kMostComparedPoints);
  std::vector<std::vector<Index>> columns;
  for (int d = 0; d < transform.output_rank(); ++d) {
    if ((outputs >> d & 1) == 0) continue;
    std::vector<Index>& column = columns.emplace_back(count);
    ForEachOutput(transform.maps()[d], transform.domain(), shape,
                  [&](Index i, Index output) { column[i] = output; });
  }
  return columns;
}

// Whether these outputs are constant or strided, and no two follow one input.
bool AreSlices(const IndexTransform& transform, uint32_t outputs) {
  uint32_t inputs = 0;
  for (int d = 0; d < transform.output_rank(); ++d) {
    const OutputMap& map = transform.maps()[d];
    if ((outputs >> d & 1) == 0) continue;
    if (map.is_array() || (inputs & InputMask(map)) != 0) return false;
    inputs |= InputMask(map);
  }
  return true;
}

absl::StatusOr<bool> PointsMeetSlices(const IndexTransform& points, const IndexTransform& slices,
                                      uint32_t outputs) {
  IXFORM_ASSIGN_OR_RETURN(const auto columns, ListOutputs(points, outputs));
  std::vector<bool> is_inside(columns[0].size(), true);
  auto column = columns.begin();
  for (int d = 0; d < slices.output_rank(); ++d) {
    if ((outputs >> d & 1) == 0) continue;
    const Steps steps = StepsOf(slices.maps()[d], slices.domain());
    for (size_t i = 0; i < is_inside.size(); ++i) {
      const Index value = (*column)[i];
      if (value < steps.first || value > steps.last || (value - steps.first) % steps.step != 0)
        is_inside[i] = false;
    }
    ++column;
  }
  return std::ranges::count(is_inside, true) > 0;
}

absl::StatusOr<bool> PointsMeet(const IndexTransform& a, const IndexTransform& b,
                                uint32_t outputs) {
  if (AreSlices(a, outputs)) return PointsMeetSlices(b, a, outputs);
  if (AreSlices(b, outputs)) return PointsMeetSlices(a, b, outputs);
  using Columns = std::vector<std::vector<Index>>;
  IXFORM_ASSIGN_OR_RETURN(const Columns ours, ListOutputs(a, outputs));
  IXFORM_ASSIGN_OR_RETURN(const Columns theirs, ListOutputs(b, outputs));
  const auto compare = [&](size_t i, const Columns& other, size_t j) {
    size_t d = 0;
    while (d + 1 < ours.size() && ours[d][i] == other[d][j]) ++d;
    return ours[d][i] <=> other[d][j];
  };
  std::vector<size_t> order(ours[0].size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](size_t i, size_t j) { return std::is_lt(compare(i, ours, j)); });
  for (size_t j = 0; j < theirs[0].size(); ++j) {
    const auto found = std::ranges::partition_point(
        order, [&](size_t i) { return std::is_lt(compare(i, theirs, j)); });
    if (found != order.end() && std::is_eq(compare(*found, theirs, j))) return true;
  }
  return false;
}

absl::StatusOr<bool> FindOverlap(const IndexTransform& a, const IndexTransform& b) {
  if (a.output_rank() != b.output_rank())
    return InvalidArgument("the selections have ranks ", a.output_rank(), " and ", b.output_rank());
  IXFORM_RETURN_IF_ERROR(a.domain().CountElements().status());
  IXFORM_RETURN_IF_ERROR(b.domain().CountElements().status());
  if (a.domain().empty() || b.domain().empty()) return false;
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain box, a.OutputBox());
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain other_box, b.OutputBox());
  // Outputs that share no input, in either selection, meet or miss independently.
  RankVector<uint32_t> groups;
  for (int d = 0; d < a.output_rank(); ++d) {
    if (Intersect(box[d].interval, other_box[d].interval).empty()) return false;
    uint32_t group = uint32_t{1} << d;
    for (int other = 0; other < d; ++other) {
      if ((InputMask(a.maps()[d]) & InputMask(a.maps()[other])) != 0 ||
          (InputMask(b.maps()[d]) & InputMask(b.maps()[other])) != 0)
        group |= uint32_t{1} << other;
    }
    Unite(groups, group);
  }
  for (const uint32_t group : groups) {
    const OutputMap& ours = a.maps()[std::countr_zero(group)];
    const OutputMap& theirs = b.maps()[std::countr_zero(group)];
    if (std::has_single_bit(group) && !ours.is_array() && !theirs.is_array()) {
      if (!StepsMeet(StepsOf(ours, a.domain()), StepsOf(theirs, b.domain()))) return false;
      continue;
    }
    IXFORM_ASSIGN_OR_RETURN(const bool meet, PointsMeet(a, b, group));
    if (!meet) return false;
  }
  return true;
}

}  // namespace
}  // namespace internal

absl::StatusOr<std::optional<IndexTransform>> PointsWithin(const IndexTransform& transform,
                                                           const IndexDomain& box) {
  if (box.rank() != transform.output_rank()) {
    return internal::InvalidArgument("the box has rank ", box.rank(), ", but the outputs have ",
                                     transform.output_rank());
  }
  IXFORM_RETURN_IF_ERROR(transform.domain().CountElements().status());
  if (transform.domain().empty()) return std::nullopt;
  return internal::NoThrow([&]() -> absl::StatusOr<std::optional<IndexTransform>> {
    IndexTransform points = IndexTransform::Identity(transform.domain());
    for (int d = 0; d < box.rank(); ++d) {
      IXFORM_ASSIGN_OR_RETURN(const IndexTransform so_far,
                              internal::Substitute(points.domain(), points.maps(), transform));
      IXFORM_ASSIGN_OR_RETURN(const std::optional<IndexTransform> fewer,
                              internal::PointsAlong(so_far, d, box[d].interval));
      if (!fewer) return std::nullopt;
      IXFORM_ASSIGN_OR_RETURN(points, internal::Substitute(fewer->domain(), fewer->maps(), points));
    }
    return points;
  });
}

absl::StatusOr<bool> Overlap(const IndexTransform& a, const IndexTransform& b) {
  return internal::NoThrow([&] { return internal::FindOverlap(a, b); });
}

}  // namespace ixform
