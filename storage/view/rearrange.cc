// Pads, rolls and windows, which are index arrays wherever those stay small, and otherwise joins.

#include <algorithm>
#include <bit>
#include <limits>

#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/full.h"
#include "ixform/storage/view/halo.h"
#include "ixform/storage/view/spacing.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

// An index array has runs of one step, so each index of an edge or a reflection is a run.
constexpr Index kFewRuns = 256;
constexpr Index kMostRuns = Index{1} << 24;
constexpr size_t kFewSlices = 64;

// The indices first, first + step, ...
struct Stretch {
  Index first;
  Index step;
  Index count;
};

Index Modulo(Index a, Index b) { return a - FloorDiv(a, b) * b; }

// Gives dimension d a new size, and takes its indices through `map`.
absl::StatusOr<View> Take(const View& view, int d, Index size, OutputMap map) {
  IndexTransform picked = IndexTransform::Identity(view.domain());
  picked.internal_dimensions()[d].interval = {{}, 0, size};
  picked.internal_maps()[d] = std::move(map);
  IXFORM_ASSIGN_OR_RETURN(picked, IndexTransform::Create(picked.domain(), picked.maps()));
  return view.Apply(picked);
}

// The stretches of dimension d, one after another.
absl::StatusOr<View> TakeStretches(const View& view, int d, const std::vector<Stretch>& stretches) {
  Index runs = 0;
  for (const Stretch& stretch : stretches) runs += stretch.step == 1 ? 1 : stretch.count;
  // Indexing such an array, as windows have, would list all of its elements.
  const bool would_expand = std::ranges::any_of(view.transform().maps(), [d](const OutputMap& map) {
    return map.DependsOn(d) && !std::has_single_bit(InputMask(map));
  });
  if ((would_expand || runs > kFewRuns) && stretches.size() <= kFewSlices) {
    std::vector<View> slices;
    for (const auto [first, step, count] : stretches) {
      IXFORM_ASSIGN_OR_RETURN(View slice, Take(view, d, count, OutputMap::Strided(d, first, step)));
      slices.push_back(std::move(slice));
    }
    return Concat(std::move(slices), d);
  }
  if (runs > kMostRuns) {
    return InvalidArgument("the padding of ", NameDimension(view.domain(), d),
                           " repeats it in more than the limit of ", kMostRuns, " runs");
  }
  RunBuilder indices;
  for (const auto [first, step, count] : stretches) {
    if (step == 1) {
      indices.Append(first, count);
      continue;
    }
    for (Index i = 0; i < count; ++i) indices.Append(first + step * i, 1);
  }
  const Index size = indices.size();
  return Take(view, d, size,
              OutputMap::Array(PlaceAxes(std::move(indices).Finish(), d, view.rank())));
}

// The longest stretch from `position` on, of a dimension of `size` that is padded without end.
Stretch StretchAt(Index position, Index size, PadMode mode) {
  if (size == 1) return {0, 0, kMaxFiniteIndex};
  if (mode == PadMode::kEdge) {
    if (position < 0) return {0, 0, -position};
    return position < size ? Stretch{position, 1, size - position}
                           : Stretch{size - 1, 0, kMaxFiniteIndex};
  }
  const Index period = mode == PadMode::kWrap      ? size
                       : mode == PadMode::kReflect ? 2 * size - 2
                                                   : 2 * size;
  const Index phase = Modulo(position, period);
  if (phase < size) return {phase, 1, size - phase};
  return {period - phase - (mode == PadMode::kSymmetric ? 1 : 0), -1, period - phase};
}

absl::StatusOr<View> PadWithOwn(const View& view, int d, PadWidth width, PadMode mode) {
  const Index size = view.domain()[d].interval.size();
  if (size == 0) {
    return InvalidArgument(NameDimension(view.domain(), d),
                           " is empty, and so can only be padded with a constant");
  }
  if (mode != PadMode::kEdge && size > 1 && (width.before + width.after) / size > kMostRuns) {
    return InvalidArgument("the padding repeats ", NameDimension(view.domain(), d),
                           " more than the limit of ", kMostRuns, " times");
  }
  std::vector<Stretch> stretches;
  for (Index position = -width.before, end = size + width.after; position < end;) {
    Stretch& next = stretches.emplace_back(StretchAt(position, size, mode));
    next.count = std::min(next.count, end - position);
    position += next.count;
  }
  return TakeStretches(view, d, stretches);
}

// `constants` has the shape (rank, 2).
absl::StatusOr<View> PadWithConstants(const View& view, int d, PadWidth width,
                                      const View& constants) {
  std::vector<View> parts = {view};
  for (const int side : {0, 1}) {
    const Index size = side == 0 ? width.before : width.after;
    if (size == 0) continue;
    SourceInfo info = DeriveInfo(view, "full");
    info.domain.internal_dimensions()[d].interval = {{}, 0, size};
    const Index start = side == 0 ? -size : view.domain()[d].interval.size();
    Regrid(view.domain()[d].label, static_cast<double>(start), 1, info.attributes);
    IXFORM_ASSIGN_OR_RETURN(View border, Constant(std::move(info), constants.Select(d, side)));
    parts.insert(side == 0 ? parts.begin() : parts.end(), std::move(border));
  }
  return Concat(std::move(parts), d);
}

// The padding of an encoded array is missing, unless it is given.
absl::StatusOr<Operand> ChoosePadding(const View& view, const std::optional<Operand>& given) {
  IXFORM_ASSIGN_OR_RETURN(const Encoding encoding, At(FindEncoding(DeriveInfo(view, "")), "pad"));
  if (!encoding.is_encoded()) return given.value_or(0);
  if (given && !encoding.is_packed()) return *given;
  const Json& missing = encoding.missing();
  if (!given && missing.is_number_unsigned()) return Operand(missing.get<uint64_t>());
  if (!given && missing.is_number_integer()) return Operand(missing.get<int64_t>());
  if (!given && missing.is_number()) return Operand(missing.get<double>());
  if (!given && IsReal(view.dtype())) return Operand(std::numeric_limits<double>::quiet_NaN());
  return InvalidArgument("pad: the array is packed by its ", encoding.FindDifference({}),
                         given ? ", so a constant would stand for another value"
                               : ", and has no missing value to pad with",
                         "; use decode_cf() for the values, or raw() for the stored numbers");
}

absl::StatusOr<View> PadAll(View view, const std::vector<PadWidth>& widths, PadMode mode,
                            const std::optional<Operand>& constant_values) {
  if (widths.size() != 1 && std::ssize(widths) != view.rank())
    return InvalidArgument("there are ", widths.size(), " widths for ", view.rank(), " dimensions");
  std::optional<View> constants;
  if (mode == PadMode::kConstant) {
    IXFORM_ASSIGN_OR_RETURN(const Operand padding, ChoosePadding(view, constant_values));
    IXFORM_ASSIGN_OR_RETURN(constants,
                            At(Full({view.rank(), 2}, padding, view.dtype()), "constant_values"));
  }
  for (int d = 0; d < view.rank(); ++d) {
    const PadWidth width = widths[widths.size() == 1 ? 0 : d];
    if (width.before < 0 || width.after < 0 ||
        !IsFinite(Wide{width.before} + width.after + view.domain()[d].interval.size())) {
      return InvalidArgument(NameDimension(view.domain(), d), " cannot be padded by ",
                             Tuple({width.before, width.after}));
    }
    if (width.before == 0 && width.after == 0) continue;
    IXFORM_ASSIGN_OR_RETURN(view, constants ? PadWithConstants(view, d, width, *constants)
                                            : PadWithOwn(view, d, width, mode));
  }
  if (constants) return view;
  return WithHalo(view, widths);
}

// Both the window's start and the position within it step through the same sequence.
OutputMap SlideMap(const OutputMap& map, const IndexDomain& windows, int d, Index length) {
  if (!map.is_array() && !map.DependsOn(d)) return map;
  IndexLayout layout;
  if (map.is_array()) {
    layout = map.array().internal_layout();
  } else {
    RunBuilder all;
    all.Append(0, length);
    layout = PlaceAxes(std::move(all).Finish(), d, windows.rank() - 1).internal_layout();
  }
  const Index stride = layout.strides[d];
  layout.shape.push_back(1);
  layout.strides.push_back(0);
  for (const int axis : {d, windows.rank() - 1}) {
    layout.shape[axis] = map.DependsOn(d) ? windows[axis].interval.size() : 1;
    layout.strides[axis] = layout.shape[axis] > 1 ? stride : 0;
  }
  return OutputMap::Array(IndexArray(std::move(layout)), map.offset(), map.stride());
}

}  // namespace
}  // namespace internal

absl::StatusOr<View> View::Pad(const std::vector<PadWidth>& widths, PadMode mode,
                               const std::optional<Operand>& constant_values) const {
  IXFORM_ASSIGN_OR_RETURN(const View view, Select(Ellipsis()));
  return internal::NoThrow([&] { return internal::PadAll(view, widths, mode, constant_values); });
}

absl::StatusOr<View> View::Roll(Whole<Index> shift, const DimensionId& axis) const {
  IXFORM_ASSIGN_OR_RETURN(const int d, domain().Find(axis));
  IXFORM_ASSIGN_OR_RETURN(View view, Select(Ellipsis()));
  const Index size = domain()[d].interval.size();
  const Index moved = size == 0 ? 0 : (shift % size + size) % size;
  if (moved == 0) return view;
  return internal::NoThrow([&] {
    return internal::TakeStretches(view, d, {{size - moved, 1, moved}, {0, 1, size - moved}});
  });
}

absl::StatusOr<View> View::Windows(Whole<Index> size, const DimensionId& axis) const {
  IXFORM_ASSIGN_OR_RETURN(const int d, domain().Find(axis));
  IXFORM_ASSIGN_OR_RETURN(const View view, Select(Ellipsis()));
  const Index length = domain()[d].interval.size();
  if (size < 0 || size > length) {
    return internal::InvalidArgument("a window of ", Index{size}, " does not fit ",
                                     internal::NameDimension(domain(), d), ", which has size ",
                                     length);
  }
  return internal::NoThrow([&]() -> absl::StatusOr<View> {
    RankVector<Dimension> dimensions = view.domain().dimensions();
    dimensions[d].interval = {{}, 0, length - size + 1};
    dimensions.push_back({IndexInterval({}, 0, size)});
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain windows, IndexDomain::Create(std::move(dimensions)));
    RankVector<OutputMap> maps;
    for (const OutputMap& map : view.transform().maps())
      maps.push_back(windows.empty() ? OutputMap() : internal::SlideMap(map, windows, d, length));
    return With(IndexTransform::Create(windows, std::move(maps)));
  });
}

}  // namespace ixform
