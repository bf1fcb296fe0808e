#include "ixform/storage/overlay.h"

#include <algorithm>

#include "ixform/storage/element/convert.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/view/deferred.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/full.h"
#include "ixform/storage/view/overlay_source.h"
#include "ixform/storage/view/overlay_tree.h"
#include "ixform/storage/view/spacing.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

using Origins = std::vector<std::vector<Index>>;

class OverlaySource final : public DerivedSource {
 public:
  OverlaySource(SourceInfo info, std::vector<View> members, TileTree tree)
      : DerivedSource(std::move(info), std::move(members)), tree_(std::move(tree)) {}

  Forwarding forwarding() const override { return Forwarding::kReadsAndWrites; }

  absl::StatusOr<std::vector<MemberTransfer>> Route(const Transfer& transfer) const override {
    return tree_.Route(transfer);
  }

  Recipe Describe(absl::Span<const size_t> needed) const override {
    Recipe recipe{"overlay", {{"origins", Json::array()}}};
    for (const size_t i : needed) {
      if (i == tree_.tiles().size()) continue;
      Json& origin = recipe.arguments["origins"].emplace_back();
      for (const IndexInterval& side : tree_.tiles()[i]) origin.push_back(side.inclusive_min());
      recipe.members.push_back(members()[i]);
    }
    recipe.members.push_back(members().back());
    return recipe;
  }

 private:
  const TileTree tree_;
};

absl::StatusOr<TileTree::Box> PlaceTile(const View& tile, IndexSpan origin, int rank) {
  if (tile.rank() != rank) return InvalidArgument("its rank is ", tile.rank(), ", not ", rank);
  if (std::ssize(origin) != rank) {
    return InvalidArgument("its origin ", Tuple(origin), " does not have ", rank, " indices");
  }
  TileTree::Box box;
  for (int d = 0; d < rank; ++d) {
    const Wide end = Wide{origin[d]} + tile.domain()[d].interval.size();
    if (!IsFinite(origin[d]) || !IsFinite(end)) {
      return InvalidArgument("at ", Tuple(origin), " it is past the limit of ", kMaxFiniteIndex);
    }
    box.emplace_back(Unchecked(), origin[d], static_cast<Index>(end));
  }
  return box;
}

// The mosaic has the shape and the description of `gaps`.
absl::StatusOr<View> PlaceOver(const View& gaps, absl::Span<const View> tiles,
                               const Origins& origins) {
  IXFORM_ASSIGN_OR_RETURN(View background, gaps.Select(Ellipsis()));
  SourceInfo info = DeriveInfo(background, "overlay");
  info.layout.reset();
  info.writable = true;
  std::vector<View> members;
  std::vector<TileTree::Box> boxes;
  members.reserve(tiles.size() + 1);
  boxes.reserve(tiles.size());
  // A tile without units may stand between two whose units differ.
  const View* with_units = tiles.data();
  for (size_t i = 0; i < tiles.size(); ++i) {
    const SourceInfo& own = tiles[i].info();
    IXFORM_ASSIGN_OR_RETURN(View tile, At(tiles[i].Select(Ellipsis()), "view ", i));
    IXFORM_ASSIGN_OR_RETURN(boxes.emplace_back(),
                            At(PlaceTile(tile, origins[i], gaps.rank()), "view ", i));
    if (own.dtype != info.dtype) {
      return InvalidArgument("view ", i, ": its type is ", own.dtype.name(), ", not ",
                             info.dtype.name());
    }
    if (i > 0 && tile.source() != tiles[i - 1].source()) {
      IXFORM_RETURN_IF_ERROR(At(CheckJoinable(*with_units, tile), "view ", i));
      if (with_units->info().encoding().value_or(Encoding()).units.empty()) with_units = &tiles[i];
    }
    if (i == 0) info.is_raw = own.is_raw;
    info.is_raw &= own.is_raw;
    info.writable &= own.writable;
    members.push_back(std::move(tile));
  }
  members.push_back(std::move(background));
  TileTree tree(info.domain.shape(), std::move(boxes));
  return View(
      std::make_shared<OverlaySource>(std::move(info), std::move(members), std::move(tree)));
}

absl::StatusOr<std::vector<Index>> ShapeAround(const std::vector<View>& views,
                                               const Origins& origins) {
  std::vector<Index> shape(views[0].rank(), 0);
  for (size_t i = 0; i < views.size(); ++i) {
    IXFORM_ASSIGN_OR_RETURN(const TileTree::Box box,
                            At(PlaceTile(views[i], origins[i], views[0].rank()), "view ", i));
    for (size_t d = 0; d < shape.size(); ++d) {
      if (box[d].inclusive_min() < 0) {
        return InvalidArgument("view ", i, ": its origin ", Tuple(origins[i]),
                               " is negative; move the origins, or give a shape to crop it to");
      }
      shape[d] = std::max(shape[d], box[d].exclusive_max());
    }
  }
  return shape;
}

// An empty view with the labels and attributes that the views share, by the rules of any join.
absl::StatusOr<View> JoinDescriptions(const std::vector<View>& views, const Origins& origins) {
  std::vector<View> emptied;
  emptied.reserve(views.size());
  for (size_t i = 0; i < views.size(); ++i) {
    IXFORM_RETURN_IF_ERROR(
        At(PlaceTile(views[i], origins[i], views[0].rank()).status(), "view ", i));
    SourceInfo none = DeriveInfo(views[i], "full");
    for (Dimension& d : none.domain.internal_dimensions())
      d = {{Unchecked(), 0, 0}, false, false, d.label};
    emptied.push_back(LeftOut(std::move(none)));
  }
  IXFORM_ASSIGN_OR_RETURN(const View joined, Concat(std::move(emptied)));
  SourceInfo info = joined.info();
  PlaceTiled(views, origins, info.attributes);
  return Relabel(joined, std::move(info));
}

absl::StatusOr<View> MakeOverlay(const std::vector<View>& views, const Origins& origins,
                                 const OverlayOptions& options) {
  if (views.empty()) return InvalidArgument("there are no views to overlay");
  if (origins.size() != views.size()) {
    return InvalidArgument("there are ", origins.size(), " origins for ", views.size(), " views");
  }
  if (views[0].rank() == 0) return InvalidArgument("a view of rank 0 has no place in a mosaic");
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Index> shape,
                          options.shape ? *options.shape : ShapeAround(views, origins));
  IXFORM_RETURN_IF_ERROR(IndexDomain::FromShape(shape).status());
  if (std::ssize(shape) != views[0].rank()) {
    return InvalidArgument("the shape ", Tuple(shape), " does not have rank ", views[0].rank());
  }
  if (options.fill_value) {
    IXFORM_ASSIGN_OR_RETURN(const View fill, options.fill_value->internal_view());
    if (fill.rank() != 0) return InvalidArgument("the fill value is an array, not one value");
    if (IsNumeric(fill.dtype()) && IsNumeric(views[0].dtype())) {
      // Padding would cut a fraction off, as NumPy's does.
      IXFORM_ASSIGN_OR_RETURN(const Array value, fill.Read());
      IXFORM_RETURN_IF_ERROR(At(Convert(value.ref(), views[0].dtype()).status(), "fill_value"));
    }
  }
  IXFORM_ASSIGN_OR_RETURN(const View nothing, JoinDescriptions(views, origins));

  // Gaps are padding, and so follow its rule for encoded arrays.
  std::vector<PadWidth> widths;
  widths.reserve(shape.size());
  for (const Index size : shape) widths.push_back({0, size});
  const absl::StatusOr<View> padded = nothing.Pad(widths, PadMode::kConstant, options.fill_value);
  SourceInfo described = DeriveInfo(nothing, "full");
  for (size_t d = 0; d < shape.size(); ++d) {
    described.domain.internal_dimensions()[d].interval = {Unchecked(), 0, shape[d]};
  }
  described.read_only_reason = "no tile of the overlay lies there";
  if (padded.ok()) {
    if (padded->domain().empty()) return PlaceOver(*padded, views, origins);
    Selection corner;
    for (size_t d = 0; d < shape.size(); ++d) corner = corner.Select(0);
    IXFORM_ASSIGN_OR_RETURN(const View gaps,
                            Constant(std::move(described), padded->Select(corner)));
    return PlaceOver(gaps, views, origins);
  }
  if (options.fill_value) return At(padded.status(), "fill_value");

  // Packed tiles with no missing value can still make a mosaic that has no gaps.
  IXFORM_ASSIGN_OR_RETURN(View mosaic, PlaceOver(LeftOut(std::move(described)), views, origins));
  if (mosaic.domain().empty()) return mosaic;
  IXFORM_ASSIGN_OR_RETURN(
      const std::vector<MemberTransfer> parts,
      mosaic.source()->Route({mosaic.transform(), {.transform = mosaic.transform()}}));
  const auto is_gap = [&](const MemberTransfer& part) { return part.member == views.size(); };
  if (std::ranges::any_of(parts, is_gap)) return At(padded.status(), "the overlay has gaps");
  return mosaic;
}

}  // namespace

absl::StatusOr<View> RemakeOverlay(const Recipe& recipe) {
  Origins origins;
  for (const Json& spelt : recipe.arguments.at("origins")) {
    const auto is_index = [](const Json& entry) {
      return entry.is_number_integer() && IsFinite(ToInteger(entry).value_or(0));
    };
    if (!std::ranges::all_of(spelt, is_index)) {
      return InvalidArgument(Brief(spelt), " is not an origin");
    }
    origins.push_back(spelt.get<std::vector<Index>>());
  }
  if (origins.size() + 1 != recipe.members.size() || recipe.members.back().rank() == 0) {
    return InvalidArgument("the origins do not fit the members");
  }
  return PlaceOver(recipe.members.back(), absl::MakeConstSpan(recipe.members).first(origins.size()),
                   origins);
}

}  // namespace internal

absl::StatusOr<View> Overlay(const std::vector<View>& views,
                             const std::vector<std::vector<Index>>& origins,
                             const OverlayOptions& options) {
  return internal::NoThrow([&] { return internal::MakeOverlay(views, origins, options); });
}

}  // namespace ixform
