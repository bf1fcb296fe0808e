#include "ixform/storage/open/recipes.h"

#include <algorithm>
#include <map>
#include <set>

#include "ixform/storage/compute/converted.h"
#include "ixform/storage/compute/downsample.h"
#include "ixform/storage/view/concat.h"
#include "ixform/storage/view/full.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/view/straighten.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

using Needed = std::map<const Source*, std::set<size_t>>;

// Following a selection may list its points. Past this many, a box around it stands in.
constexpr Index kMostPoints = Index{1} << 20;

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

absl::StatusOr<Needed> FindNeeded(const View& view) {
  Needed needed;
  std::set<const Source*> needed_whole;
  std::vector<std::pair<const Source*, IndexTransform>> pending = {
      {view.source().get(), view.transform()}};
  while (!pending.empty()) {
    auto [source, selection] = std::move(pending.back());
    pending.pop_back();
    if (source->members().empty() || selection.domain().empty() || needed_whole.contains(source))
      continue;
    const IndexDomain& domain = source->info().domain;
    if (!selection.domain().CountElements().ok() || selection == IndexTransform::Identity(domain)) {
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

}  // namespace

absl::StatusOr<std::vector<DescribedSource>> DescribeSources(
    const View& view, absl::FunctionRef<bool(const Source&)> is_known) {
  return NoThrow([&]() -> absl::StatusOr<std::vector<DescribedSource>> {
    IXFORM_ASSIGN_OR_RETURN(Needed needed, FindNeeded(view));
    std::vector<DescribedSource> described;
    std::set<const Source*> seen;
    // The path down to the source at hand, with how many members of each are done.
    std::vector<std::pair<DescribedSource, size_t>> path;
    const auto enter = [&](const std::shared_ptr<const Source>& source) {
      if (!seen.insert(source.get()).second) return;
      const std::vector<size_t> members(needed[source.get()].begin(), needed[source.get()].end());
      path.push_back({{source, is_known(*source) ? Recipe() : source->Describe(members)}, 0});
    };
    enter(view.source());
    while (!path.empty()) {
      auto& [last, done] = path.back();
      if (done < last.recipe.members.size()) {
        enter(std::shared_ptr(last.recipe.members[done++].source()));
      } else {
        described.push_back(std::move(last));
        path.pop_back();
      }
    }
    return described;
  });
}

absl::StatusOr<View> Remake(const Recipe& recipe) {
  return NoThrow([&]() -> absl::StatusOr<View> {
    if (recipe.kind == "concat") return RemakeConcat(recipe);
    if (recipe.kind == "converted") return RemakeConverted(recipe);
    if (recipe.kind == "downsampled") return RemakeDownsampled(recipe);
    if (recipe.kind == "relabelled") return RemakeRelabelled(recipe);
    return InvalidArgument("a source of the kind \"", recipe.kind, "\" cannot be made again");
  });
}

}  // namespace ixform::internal
