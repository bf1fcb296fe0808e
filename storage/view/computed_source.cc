#include "ixform/storage/view/computed_source.h"

#include <algorithm>
#include <set>

#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Each level calls the next, on a stack of bounded size.
constexpr int kMaxComputedDepth = 256;
constexpr Index kMaxComputedPaths = Index{1} << 16;

}  // namespace

Nesting Nesting::Of(absl::Span<const View> views) {
  Nesting all;
  for (const View& view : views) {
    // An element of a join comes from one member, so the most paths count and not their sum.
    Index paths = 1;
    std::vector<const Source*> pending = {view.source().get()};
    std::set<const Source*> seen;
    while (!pending.empty()) {
      const Source& source = *pending.back();
      pending.pop_back();
      all.concurrency = std::max(all.concurrency, source.concurrency());
      if (const ComputedSource* computed = source.internal_computed()) {
        all.depth = std::max(all.depth, computed->nesting().depth);
        all.reductions = std::max(all.reductions, computed->nesting().reductions);
        paths = std::max(paths, computed->nesting().paths);
        continue;
      }
      for (const View& member : source.members()) {
        if (seen.insert(member.source().get()).second) pending.push_back(member.source().get());
      }
    }
    all.paths += paths;
  }
  return all;
}

Index SumItemSizes(absl::Span<const View> views) {
  Index sum = 0;
  for (const View& view : views) sum += view.dtype().item_size();
  return sum;
}

ComputedSource::ComputedSource(SourceInfo info, std::vector<View> members, Recipe recipe,
                               bool is_reduction)
    : DerivedSource(std::move(info), std::move(members), std::move(recipe)),
      nesting_(Nesting::Of(this->members())) {
  ++nesting_.depth;
  if (is_reduction) ++nesting_.reductions;
}

absl::StatusOr<View> ComputedSource::Checked(std::shared_ptr<const ComputedSource> source) {
  if (source->nesting_.depth > kMaxComputedDepth)
    return InvalidArgument("computed views are nested past the limit of ", kMaxComputedDepth);
  if (source->nesting_.paths > kMaxComputedPaths) {
    return InvalidArgument("the computed view is past the limit of ", kMaxComputedPaths,
                           " operands, counting each use; copy a part of it to an array first");
  }
  return View(std::move(source));
}

}  // namespace ixform::internal
