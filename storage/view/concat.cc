#include "ixform/storage/view/concat.h"

#include <algorithm>

#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/info_json.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

// A rectilinear grid whose cells are views. Those that a pickle left out are gaps.
class ConcatSource final : public DerivedSource {
 public:
  // The members' domains start at 0, and none is empty along the axis.
  ConcatSource(SourceInfo info, std::vector<View> members, std::vector<Index> starts, int axis,
               ChunkGrid grid)
      : DerivedSource(std::move(info), std::move(members)),
        starts_(std::move(starts)),
        axis_(axis),
        grid_(std::move(grid)) {}

  Forwarding forwarding() const override { return Forwarding::kReadsAndWrites; }

  absl::StatusOr<std::vector<MemberTransfer>> Route(const Transfer& transfer) const override {
    IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(transfer.source, grid_));
    std::vector<MemberTransfer> routed;
    for (const Piece& piece : plan) {
      const Index start = grid_[axis_].Bounds(piece.chunk()[axis_]).inclusive_min();
      const auto found = std::ranges::lower_bound(starts_, start);
      if (found == starts_.end() || *found != start) {
        return OutOfRange("index ", start, " of ", NameDimension(info().domain, axis_),
                          " is in a member that was left out when the selection was pickled");
      }
      routed.push_back({static_cast<size_t>(found - starts_.begin()), transfer});
      RestrictInPlace(routed.back().transfer, piece);
    }
    return routed;
  }

  Recipe Describe(absl::Span<const size_t> needed) const override {
    Recipe recipe{"concat",
                  {{"info", InfoToJson(info())}, {"axis", axis_}, {"starts", Json::array()}}};
    for (const size_t i : needed) {
      recipe.arguments["starts"].push_back(starts_[i]);
      recipe.members.push_back(members()[i]);
    }
    return recipe;
  }

 private:
  const std::vector<Index> starts_;
  const int axis_;
  const ChunkGrid grid_;
};

absl::StatusOr<View> MakeConcat(SourceInfo info, std::vector<View> members,
                                std::vector<Index> starts, int axis) {
  const RankVector<Index> shape = info.domain.shape();
  std::vector<GridAxis::Run> sizes;
  Index end = 0;
  for (size_t i = 0; i < members.size(); ++i) {
    if (starts[i] < end) return InvalidArgument("the members of the join overlap");
    if (starts[i] > end) sizes.push_back({starts[i] - end});
    sizes.push_back({members[i].domain()[axis].interval.size()});
    end = starts[i] + sizes.back().size;
  }
  if (end < shape[axis]) sizes.push_back({shape[axis] - end});
  RankVector<GridAxis> axes;
  for (int d = 0; d < std::ssize(shape); ++d) {
    IXFORM_ASSIGN_OR_RETURN(GridAxis cells, d == axis
                                                ? GridAxis::Rectilinear(sizes)
                                                : GridAxis::Regular(std::max<Index>(shape[d], 1)));
    axes.push_back(std::move(cells));
  }
  return View(std::make_shared<ConcatSource>(std::move(info), std::move(members), std::move(starts),
                                             axis, ChunkGrid(std::move(axes))));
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
  joined.mixed_packing |= info.mixed_packing || !FindPackingDifference(first.info(), info).empty();
  if (!SameJson(joined.fill_value, info.fill_value)) joined.fill_value = nullptr;
  joined.attributes.KeepShared(info.attributes);
}

}  // namespace

absl::StatusOr<View> Join(std::vector<View> views, const DimensionId& axis_id, const View* like) {
  if (views.empty()) return InvalidArgument("there are no views to join");
  IXFORM_ASSIGN_OR_RETURN(const int axis, views[0].domain().Find(axis_id));
  IXFORM_ASSIGN_OR_RETURN(const View first,
                          At((like != nullptr ? *like : views[0]).Select(Ellipsis()), "view 0"));
  SourceInfo info = DeriveInfo(first, "concat");
  info.writable = true;
  std::vector<View> members;
  std::vector<Index> starts;
  Index length = 0;
  for (size_t i = 0; i < views.size(); ++i) {
    IXFORM_RETURN_IF_ERROR(At(CheckMatch(first, views[i], axis), "view ", i));
    IXFORM_ASSIGN_OR_RETURN(View member, At(views[i].Select(Ellipsis()), "view ", i));
    if (like == nullptr) KeepShared(info, first, member);
    info.writable &= member.info().writable;
    const Index size = member.domain()[axis].interval.size();
    if (size > kMaxFiniteIndex - length) {
      return InvalidArgument(NameDimension(first.domain(), axis), " would be past the limit of ",
                             kMaxFiniteIndex, " elements");
    }
    if (size == 0) continue;
    members.push_back(std::move(member));
    starts.push_back(std::exchange(length, length + size));
  }
  info.domain.internal_dimensions()[axis].interval = {{}, 0, length};
  return MakeConcat(std::move(info), std::move(members), std::move(starts), axis);
}

absl::StatusOr<View> RemakeConcat(const Recipe& recipe) {
  IXFORM_ASSIGN_OR_RETURN(SourceInfo info, InfoFromJson(recipe.arguments.at("info")));
  IXFORM_ASSIGN_OR_RETURN(const int axis, info.domain.Find(recipe.arguments.at("axis").get<int>()));
  auto starts = recipe.arguments.at("starts").get<std::vector<Index>>();
  const auto fits = [&](const View& member) { return member.rank() == info.domain.rank(); };
  if (starts.size() != recipe.members.size() || !std::ranges::all_of(recipe.members, fits))
    return InvalidArgument("the members do not fit the join");
  return MakeConcat(std::move(info), recipe.members, std::move(starts), axis);
}

}  // namespace internal

absl::StatusOr<View> Concat(std::vector<View> views, const DimensionId& axis) {
  return internal::NoThrow([&] { return internal::Join(std::move(views), axis, nullptr); });
}

absl::StatusOr<View> Stack(std::vector<View> views, int axis) {
  for (View& view : views) {
    IXFORM_ASSIGN_OR_RETURN(view, view.Apply(Dims(axis).AddNew()));
  }
  return Concat(std::move(views), axis);
}

}  // namespace ixform
