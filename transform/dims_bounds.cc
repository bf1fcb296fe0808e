// The literal operations that change bounds and labels, and keep every dimension in its place.

#include <algorithm>
#include <cstdint>

#include "ixform/transform/dims.h"
#include "ixform/transform/internal/dims_state.h"
#include "ixform/transform/internal/maps.h"

namespace ixform {
namespace {

using internal::DimsState;
using internal::Entry;
using internal::InvalidArgument;
using internal::IsFinite;
using internal::OutOfRange;
using internal::Wide;

// Old index = offset + stride * new index.
struct Affine {
  Index offset = 0;
  Index stride = 1;
};

// Calls change(i, dimension, affine) for the i-th chosen dimension, and applies the changes.
absl::Status ChangeEach(DimsState& state, auto&& change) {
  const IndexDomain& old = state.transform.domain();
  RankVector<Dimension> dimensions = old.dimensions();
  RankVector<OutputMap> maps;
  for (int d = 0; d < old.rank(); ++d) maps.push_back(OutputMap::Strided(d));
  for (size_t i = 0; i < state.chosen.size(); ++i) {
    const int d = state.chosen[i];
    Affine affine;
    if (const absl::Status status = change(i, dimensions[d], affine); !status.ok()) {
      return internal::At(status, internal::NameDimension(old, d));
    }
    maps[d] = OutputMap::Strided(d, affine.offset, affine.stride);
  }
  IXFORM_ASSIGN_OR_RETURN(
      state.transform, internal::Reindex(std::move(dimensions), std::move(maps), state.transform));
  return absl::OkStatus();
}

absl::Status Translate(DimsState& state, const Dims::Bounds& amounts, bool to_origin) {
  IXFORM_RETURN_IF_ERROR(state.CheckCount(amounts.size(), to_origin ? "origins" : "offsets"));
  return ChangeEach(state, [&](size_t i, Dimension& dimension, Affine& affine) -> absl::Status {
    const std::optional<Index> amount = Entry(amounts, i);
    if (!amount) return absl::OkStatus();
    if (!IsFinite(*amount)) return OutOfRange(*amount, " is outside the index limits");
    if (to_origin && !dimension.interval.has_lower_bound()) {
      return InvalidArgument("it has no lower bound to translate");
    }
    const Index shift = *amount - (to_origin ? dimension.interval.inclusive_min() : 0);
    IXFORM_ASSIGN_OR_RETURN(dimension.interval, internal::Image(dimension.interval, shift, 1));
    affine.offset = -shift;
    return absl::OkStatus();
  });
}

enum class End : std::uint8_t { kStop, kLast, kSize };

absl::Status SliceDimension(std::optional<Index> start, std::optional<Index> end, End form,
                            Index step, Dimension& dimension, Affine& affine) {
  if (step == 0) return InvalidArgument("the step is zero");
  const bool forward = step > 0;
  const Index direction = forward ? 1 : -1;
  const IndexInterval old = dimension.interval;
  const Index first = start.value_or(forward ? old.inclusive_min() : old.inclusive_max());
  Wide last = end.value_or(forward ? old.inclusive_max() : old.inclusive_min());
  if (end && form == End::kStop) last -= direction;
  if (end && form == End::kSize) {
    if (*end < 0) return InvalidArgument("the size ", *end, " is negative");
    if (!IsFinite(first)) return InvalidArgument("a slice with a size needs a finite start");
    last = *end == 0 ? Wide{first} - direction : first + Wide{step} * (*end - 1);
  }
  if (first < -kInfIndex || first > kInfIndex || last < -kInfIndex || last > kInfIndex) {
    return OutOfRange("the slice passes the index limits of ±", kMaxFiniteIndex);
  }
  if (!IsFinite(first) && step != direction)
    return InvalidArgument("a step of ", step, " needs a finite start");
  const auto final = static_cast<Index>(last);
  IXFORM_ASSIGN_OR_RETURN(const IndexInterval span, forward ? IndexInterval::Closed(first, final)
                                                            : IndexInterval::Closed(final, first));
  if (!dimension.limits().Contains(span)) {
    return OutOfRange("the slice ", span.ToString(), " is outside ",
                      internal::DescribeBounds(dimension));
  }
  const Index origin = first / step;
  const auto count =
      static_cast<Index>(internal::CeilDiv<Wide>(span.size(), Wide{step} * direction));
  const bool endless = final == direction * kInfIndex;
  IXFORM_ASSIGN_OR_RETURN(
      dimension.interval,
      IndexInterval::HalfOpen(origin, endless ? kInfIndex + 1 : origin + count));
  if (!forward) std::swap(dimension.implicit_lower, dimension.implicit_upper);
  dimension.implicit_lower &= !start;
  dimension.implicit_upper &= !end;
  affine = {first - origin * step, step};
  return absl::OkStatus();
}

auto Slicer(Dims::Bounds starts, Dims::Bounds ends, End form, std::vector<Index> steps) {
  return [starts = std::move(starts), ends = std::move(ends), form,
          steps = std::move(steps)](DimsState& state) {
    IXFORM_RETURN_IF_ERROR(state.CheckCount(starts.size(), "starts"));
    IXFORM_RETURN_IF_ERROR(state.CheckCount(ends.size(), "ends"));
    IXFORM_RETURN_IF_ERROR(state.CheckCount(steps.size(), "steps"));
    return ChangeEach(state, [&](size_t i, Dimension& dimension, Affine& affine) {
      return SliceDimension(Entry(starts, i), Entry(ends, i), form, Entry(steps, i), dimension,
                            affine);
    });
  };
}

}  // namespace

Dims Dims::TranslateBy(Bounds offsets) const {
  return Then([offsets = std::move(offsets)](DimsState& state) {
    return Translate(state, offsets, false);
  });
}

Dims Dims::TranslateTo(Bounds origins) const {
  return Then(
      [origins = std::move(origins)](DimsState& state) { return Translate(state, origins, true); });
}

Dims Dims::HalfOpen(Bounds starts, Bounds stops, Integers steps) const {
  return Then(Slicer(std::move(starts), std::move(stops), End::kStop, std::move(steps)));
}

Dims Dims::Closed(Bounds starts, Bounds lasts, Integers steps) const {
  return Then(Slicer(std::move(starts), std::move(lasts), End::kLast, std::move(steps)));
}

Dims Dims::Sized(Bounds starts, Bounds sizes, Integers steps) const {
  return Then(Slicer(std::move(starts), std::move(sizes), End::kSize, std::move(steps)));
}

Dims Dims::Box(const IndexDomain& box) const {
  Bounds starts;
  Bounds lasts;
  for (const Dimension& dimension : box.dimensions()) {
    starts.emplace_back(dimension.interval.inclusive_min());
    lasts.emplace_back(dimension.interval.inclusive_max());
  }
  return Closed(std::move(starts), std::move(lasts));
}

Dims Dims::Stride(Integers strides) const {
  return Then([strides = std::move(strides)](DimsState& state) {
    IXFORM_RETURN_IF_ERROR(state.CheckCount(strides.size(), "strides"));
    return ChangeEach(state, [&](size_t i, Dimension& dimension, Affine& affine) -> absl::Status {
      affine.stride = Entry(strides, i);
      if (affine.stride == 0) return InvalidArgument("the stride is zero");
      IXFORM_ASSIGN_OR_RETURN(Dimension strided, internal::Preimage(dimension, 0, affine.stride));
      strided.label = std::move(dimension.label);
      dimension = std::move(strided);
      return absl::OkStatus();
    });
  });
}

Dims Dims::Label(Names labels) const {
  return Then([labels = std::move(labels)](DimsState& state) {
    IXFORM_RETURN_IF_ERROR(state.CheckCount(labels.size(), "labels"));
    return ChangeEach(state, [&](size_t i, Dimension& dimension, Affine&) {
      dimension.label = Entry(labels, i);
      return absl::OkStatus();
    });
  });
}

Dims Dims::MarkImplicit(std::optional<bool> lower, std::optional<bool> upper) const {
  return Then([=](DimsState& state) {
    return ChangeEach(state, [&](size_t i, Dimension& dimension, Affine&) -> absl::Status {
      dimension.implicit_lower = lower.value_or(dimension.implicit_lower);
      dimension.implicit_upper = upper.value_or(dimension.implicit_upper);
      for (const OutputMap& map : state.transform.maps()) {
        if (map.is_array() && map.DependsOn(state.chosen[i]) && !dimension.limits().is_finite()) {
          return InvalidArgument(
              "an index array varies along it, so its bounds must stay explicit");
        }
      }
      return absl::OkStatus();
    });
  });
}

absl::StatusOr<IndexTransform> SliceByDomain(const IndexTransform& transform,
                                             const IndexDomain& box) {
  const IndexDomain& domain = transform.domain();
  const auto count_unlabelled = [](const IndexDomain& of) {
    return std::ranges::count(of.dimensions(), "", &Dimension::label);
  };
  const bool domain_has_labels = count_unlabelled(domain) < domain.rank();
  const bool by_label = domain_has_labels && count_unlabelled(box) < box.rank();
  if ((!by_label || count_unlabelled(box) > 0) && box.rank() != domain.rank()) {
    return InvalidArgument("a box of rank ", box.rank(), " needs labels to slice ",
                           domain.ToString());
  }
  std::vector<DimensionId> ids;
  std::vector<std::string> labels;
  int next_unlabelled = 0;
  for (const Dimension& dimension : box.dimensions()) {
    labels.push_back(dimension.label);
    if (by_label && !dimension.label.empty()) {
      ids.emplace_back(dimension.label);
      continue;
    }
    while (by_label && next_unlabelled < domain.rank() && !domain[next_unlabelled].label.empty())
      ++next_unlabelled;
    ids.emplace_back(next_unlabelled++);
  }
  const Dims slice = Dims(std::move(ids)).Box(box);
  return (domain_has_labels ? slice : slice.Label(labels)).Apply(transform);
}

}  // namespace ixform
