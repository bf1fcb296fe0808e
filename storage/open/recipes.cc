#include "ixform/storage/open/recipes.h"

#include <algorithm>
#include <map>
#include <set>

#include "ixform/storage/compute/recipes.h"
#include "ixform/storage/context/context_state.h"
#include "ixform/storage/open/pinned.h"
#include "ixform/storage/view/deferred.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/view/overlay_source.h"
#include "ixform/storage/view/straighten.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Following a selection may list its points. Past this many, a box around it stands in.
constexpr Index kMostPoints = Index{1} << 20;

constexpr int kMostVisits = 4096;

bool IsCostly(const IndexTransform& selection, const Source& source) {
  const auto is_long = [](const Dimension& d) { return d.interval.size() > kMostPoints; };
  const auto is_large = [](const OutputMap& map) {
    return map.is_array() && map.array().is_run_encoded() &&
           SaturatingProduct(map.array().shape()) > kMostPoints;
  };
  if (std::ranges::any_of(selection.maps(), is_large)) return true;
  if (std::ranges::none_of(selection.domain().dimensions(), is_long)) return false;
  if (source.members().size() == 1) return true;
  // Indexing a member's windows with an array would list them.
  const auto has_large = [&](const View& member) {
    return std::ranges::any_of(member.transform().maps(), is_large);
  };
  return std::ranges::any_of(selection.maps(), &OutputMap::is_array) &&
         std::ranges::any_of(source.members(), has_large);
}

absl::StatusOr<IndexTransform> BoxAround(const IndexTransform& selection,
                                         const IndexDomain& whole) {
  IndexDomain box = whole;
  for (int d = 0; d < box.rank(); ++d) {
    IXFORM_ASSIGN_OR_RETURN(
        box.internal_dimensions()[d].interval,
        OutputRange(selection.maps()[d], selection.domain(), whole[d].interval));
  }
  return IndexTransform::Identity(std::move(box));
}

// Nothing is placed anywhere.
Transfer Unplaced(const IndexTransform& selection) {
  return {selection, {.transform = IndexTransform({}, selection.domain(), {})}};
}

}  // namespace

absl::StatusOr<NeededMembers> FindNeededMembers(const View& view) {
  NeededMembers needed;
  std::set<const Source*> needed_whole;
  std::map<const Source*, int> visits;
  std::vector<std::pair<const Source*, IndexTransform>> pending = {
      {view.source().get(), view.transform()}};
  while (!pending.empty()) {
    auto [source, selection] = std::move(pending.back());
    pending.pop_back();
    if (source->members().empty() || needed_whole.contains(source)) continue;
    needed.try_emplace(source);
    if (selection.domain().empty()) continue;
    const IndexDomain& domain = source->info().domain;
    // Shared members may be reached along more paths than could ever be followed.
    if (++visits[source] > kMostVisits || !selection.domain().CountElements().ok() ||
        selection == IndexTransform::Identity(domain)) {
      needed_whole.insert(source);
      for (size_t i = 0; const View& member : source->members()) {
        needed[source].insert(i++);
        pending.emplace_back(member.source().get(), member.transform());
      }
      continue;
    }
    IXFORM_ASSIGN_OR_RETURN(std::vector<Transfer> parts, Straighten(Unplaced(selection)));
    for (Transfer& part : parts) pending.emplace_back(source, std::move(part.source));
    if (!parts.empty()) continue;
    if (IsCostly(selection, *source)) {
      IXFORM_ASSIGN_OR_RETURN(selection, BoxAround(selection, domain));
    }
    IXFORM_ASSIGN_OR_RETURN(std::vector<MemberTransfer> routed, source->Route(Unplaced(selection)));
    for (MemberTransfer& step : routed) {
      IXFORM_ASSIGN_OR_RETURN(const Source* member, EnterMember(*source, step));
      needed[source].insert(step.member);
      pending.emplace_back(member, std::move(step.transfer.source));
    }
  }
  return needed;
}

absl::StatusOr<Node> Remake(const Recipe& recipe, const Context& context) {
  const auto& kinds = context.internal_state().kinds;
  if (const auto found = kinds.find(recipe.kind); found != kinds.end())
    return found->second(recipe, context);
  IXFORM_ASSIGN_OR_RETURN(View view, RemakeView(recipe));
  return Node{std::move(view)};
}

absl::StatusOr<View> RemakeView(const Recipe& recipe) {
  if (recipe.kind == "left_out" && recipe.description) return LeftOut(*recipe.description);
  if (recipe.kind == "member") return recipe.members.at(0).Select(Ellipsis());
  if (recipe.kind == "pinned") return RemakePinned(recipe);
  if (recipe.kind == "overlay") return RemakeOverlay(recipe);
  absl::StatusOr<View> step = RemakeStep(recipe);
  if (!absl::IsNotFound(step.status())) return step;
  return InvalidArgument("the context does not know the kind \"", recipe.kind,
                         "\": use FullContext, or add it with AddKind");
}

}  // namespace ixform::internal
