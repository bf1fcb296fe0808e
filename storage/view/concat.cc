// Views over several arrays.

#include <algorithm>

#include "ixform/storage/view.h"
#include "ixform/storage/view/deferred.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/spacing.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

// A rectilinear grid whose cells are views.
class ConcatSource final : public DerivedSource {
 public:
  // The members' domains start at 0, and none is empty along the axis.
  ConcatSource(SourceInfo info, std::vector<View> members, int axis, ChunkGrid grid)
      : DerivedSource(std::move(info), std::move(members)), axis_(axis), grid_(std::move(grid)) {}

  Forwarding forwarding() const override { return Forwarding::kReadsAndWrites; }

  absl::StatusOr<std::vector<MemberTransfer>> Route(const Transfer& transfer) const override {
    IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(transfer.source, grid_));
    std::vector<MemberTransfer> routed;
    for (const Piece& piece : plan) {
      routed.push_back({static_cast<size_t>(piece.chunk()[axis_]), transfer});
      RestrictInPlace(routed.back().transfer, piece);
    }
    return routed;
  }

  Recipe Describe(absl::Span<const size_t> needed) const override {
    Recipe recipe{"concat", {{"axis", axis_}}};
    Index done = 0;
    const auto leave_out_until = [&](Index end) {
      SourceInfo gap = info();
      gap.domain.internal_dimensions()[axis_].interval = {{}, 0, end - done};
      recipe.members.push_back(LeftOut(std::move(gap)));
    };
    for (const size_t i : needed) {
      const IndexInterval bounds = grid_[axis_].Bounds(static_cast<Index>(i));
      if (done < bounds.inclusive_min()) leave_out_until(bounds.inclusive_min());
      recipe.members.push_back(members()[i]);
      done = bounds.exclusive_max();
    }
    const Index length = info().domain[axis_].interval.size();
    if (done < length || needed.empty()) leave_out_until(length);
    return recipe;
  }

 private:
  const int axis_;
  const ChunkGrid grid_;
};

absl::StatusOr<View> MakeConcat(SourceInfo info, std::vector<View> members, int axis) {
  std::vector<GridAxis::Run> sizes;
  sizes.reserve(members.size());
  for (const View& member : members) sizes.push_back({member.domain()[axis].interval.size()});
  RankVector<GridAxis> axes;
  for (int d = 0; d < info.domain.rank(); ++d) {
    const Index length = std::max<Index>(info.domain[d].interval.size(), 1);
    IXFORM_ASSIGN_OR_RETURN(GridAxis cells,
                            d == axis ? GridAxis::Rectilinear(sizes) : GridAxis::Regular(length));
    axes.push_back(std::move(cells));
  }
  return View(std::make_shared<ConcatSource>(std::move(info), std::move(members), axis,
                                             ChunkGrid(std::move(axes))));
}

// Whether the axis is one that Stack or a selection added.
bool IsNewAxis(const View& view, int axis) {
  return std::ranges::none_of(view.transform().maps(),
                              [axis](const OutputMap& map) { return map.DependsOn(axis); });
}

absl::Status CheckMatch(const View& first, const View& view, int axis) {
  if (view.dtype() != first.dtype())
    return InvalidArgument("its type is ", view.dtype().name(), ", not ", first.dtype().name());
  bool fits = view.rank() == first.rank();
  for (int d = 0; fits && d < view.rank(); ++d)
    fits = d == axis || view.domain()[d].interval.size() == first.domain()[d].interval.size();
  if (!fits)
    return InvalidArgument("its shape ", Tuple(view.shape()), " does not match ",
                           Tuple(first.shape()));
  for (int d = 0; d < view.rank(); ++d) {
    // Joining (x, y) to (y, x) by position would mix up the values silently.
    if (const int other = first.domain().Find(view.domain()[d].label).value_or(d); other != d) {
      return InvalidArgument(NameDimension(view.domain(), d), " is dimension ", other,
                             " of view 0; transpose or relabel it");
    }
  }
  return absl::OkStatus();
}

// Leaves in `joined` only what also holds for `member`.
void KeepShared(SourceInfo& joined, const View& first, const View& member) {
  for (int d = 0; d < member.rank(); ++d) {
    std::string& label = joined.domain.internal_dimensions()[d].label;
    if (const std::string& other = member.domain()[d].label; !other.empty() && other != label)
      label.clear();
  }
  if (member.source() == first.source()) return;
  const SourceInfo& info = member.info();
  joined.is_raw &= info.is_raw;
  joined.mixed_packing |= info.mixed_packing;
  if (joined.codecs.empty()) joined.codecs = info.codecs;
  if (!SameJson(joined.fill_value, info.fill_value)) joined.fill_value = nullptr;
  Encoding::KeepShared(joined.attributes, info.attributes, info.dtype);
}

// Views without units join those with. Counts that lost their epoch would pass for other dates.
void KeepEpoch(const std::vector<View>& views, const SourceInfo& with_units, Attributes& joined) {
  const Encoding times = with_units.encoding().value_or(Encoding());
  if (!times.has_epoch()) return;
  for (const View& view : views) {
    const Encoding own = view.info().encoding().value_or(Encoding());
    if (!own.units.empty() && !own.HasEpochOf(times)) return;
  }
  for (const std::string_view name : {"units", "calendar"}) {
    if (const Attribute* attribute = with_units.attributes.Find(name)) joined.Set(*attribute);
  }
}

absl::StatusOr<View> JoinViews(const std::vector<View>& views, const DimensionId& axis_id) {
  if (views.empty()) return InvalidArgument("there are no views to join");
  IXFORM_ASSIGN_OR_RETURN(const int axis, views[0].domain().Find(axis_id));
  IXFORM_ASSIGN_OR_RETURN(const View first, At(views[0].Select(Ellipsis()), "view 0"));
  SourceInfo info = DeriveInfo(first, "concat");
  info.layout.reset();
  info.writable = true;
  std::vector<View> members;
  Index length = 0;
  // A view without units may stand between two whose units differ.
  const View* with_units = views.data();
  for (size_t i = 0; i < views.size(); ++i) {
    IXFORM_RETURN_IF_ERROR(At(CheckMatch(first, views[i], axis), "view ", i));
    if (views[i].source() != with_units->source()) {
      const bool are_variables = IsNewAxis(*with_units, axis) || IsNewAxis(views[i], axis);
      IXFORM_RETURN_IF_ERROR(At(CheckJoinable(*with_units, views[i], are_variables), "view ", i));
      if (with_units->info().encoding().value_or(Encoding()).units.empty()) with_units = &views[i];
    }
    IXFORM_ASSIGN_OR_RETURN(View member, At(views[i].Select(Ellipsis()), "view ", i));
    KeepShared(info, first, member);
    info.writable &= member.info().writable;
    const Index size = member.domain()[axis].interval.size();
    if (size > kMaxFiniteIndex - length) {
      return InvalidArgument(NameDimension(first.domain(), axis), " would be past the limit of ",
                             kMaxFiniteIndex, " elements");
    }
    if (size > 0) members.push_back(std::move(member));
    length += size;
  }
  info.domain.internal_dimensions()[axis].interval = {{}, 0, length};
  KeepEpoch(views, with_units->info(), info.attributes);
  PlaceJoined(views, axis, info.attributes);
  return MakeConcat(std::move(info), std::move(members), axis);
}

}  // namespace
}  // namespace internal

// NOLINTNEXTLINE(performance-unnecessary-value-param): callers may move their views in.
absl::StatusOr<View> Concat(std::vector<View> views, const DimensionId& axis) {
  return internal::NoThrow([&] { return internal::JoinViews(views, axis); });
}

absl::StatusOr<View> Stack(std::vector<View> views, Whole<int> axis) {
  for (View& view : views) {
    IXFORM_ASSIGN_OR_RETURN(view, view.Apply(Dims(int{axis}).AddNew()));
  }
  return Concat(std::move(views), int{axis});
}

}  // namespace ixform
