#include "ixform/storage/compute/expression_blocks.h"

#include <algorithm>

#include "ixform/storage/compute/tiling.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/view/repeats.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// A view that starts at 0, and where its elements go.
struct PlacedView {
  View view;
  Placement target;
};

struct SharedBlocks {
  const ComputedSource* first;
  std::vector<PlacedView> parts;
  Index item_sizes = 0;
  bool keeps_repeats = false;
};

absl::StatusOr<PlacedView> InChunkOrder(const ComputedSource::Request& request) {
  const IndexTransform& selection = request.transfer.source;
  IXFORM_ASSIGN_OR_RETURN(const View first, request.source->members()[0].Apply(selection));
  IXFORM_ASSIGN_OR_RETURN(const IndexTransform order,
                          SortingOrder(first.transform(), ~uint32_t{0}));
  IXFORM_ASSIGN_OR_RETURN(IndexTransform sorted,
                          Substitute(order.domain(), order.maps(), selection));
  Placement target = request.transfer.memory;
  IXFORM_ASSIGN_OR_RETURN(target.transform,
                          Substitute(order.domain(), order.maps(), target.transform));
  const std::shared_ptr<const Source> borrowed(std::shared_ptr<void>(), request.source);
  return PlacedView{View({}, borrowed, std::move(sorted)), std::move(target)};
}

bool HaveCommonOperand(const Source& a, const Source& b) {
  return std::ranges::any_of(a.members(), [&](const View& member) {
    return std::ranges::count(b.members(), member.source(), &View::source) != 0;
  });
}

absl::Status ReadBlock(const SharedBlocks& shared, const IndexDomain& box) {
  Leaves leaves(Leaves::Purpose::kStage);
  for (const auto& [view, target] : shared.parts) {
    IXFORM_ASSIGN_OR_RETURN(Transfer block, Crop({view.transform(), target}, box));
    IXFORM_RETURN_IF_ERROR(leaves.AddBlock(*view.source(), std::move(block)));
  }
  return leaves.Read();
}

absl::Status ReadSharedBlocks(const SharedBlocks& shared) {
  const View& lead = shared.parts[0].view;
  IXFORM_ASSIGN_OR_RETURN(const Tiling tiling,
                          Tiling::Create(lead, Grain::OfExpression(lead.rank())));
  const auto read = [&](Index tile) {
    return ReadBlock(shared, tiling.Block(tiling.TileAt(tile), 0));
  };
  // The first block reads what is kept, with all the threads to itself.
  const Index done = shared.keeps_repeats ? 1 : 0;
  if (done > 0) IXFORM_RETURN_IF_ERROR(read(0));
  return ParallelFor(tiling.CountTiles() - done,
                     tiling.Width(shared.first->concurrency(), shared.item_sizes),
                     [&](Index i) { return read(done + i); });
}

}  // namespace

absl::Status ReadExpressionsInBlocks(absl::Span<const ComputedSource::Request> requests) {
  std::vector<SharedBlocks> runs;
  int concurrency = 1;
  for (const ComputedSource::Request& request : requests) {
    const ComputedSource& source = *request.source;
    IXFORM_ASSIGN_OR_RETURN(PlacedView part, InChunkOrder(request));
    IXFORM_ASSIGN_OR_RETURN(part.view, KeepingRepeats(part.view));
    auto shared = std::ranges::find_if(runs, [&](const SharedBlocks& run) {
      return run.parts.size() < kMostSharingBlocks &&
             run.parts[0].view.shape() == part.view.shape() &&
             HaveCommonOperand(*run.first, source);
    });
    if (shared == runs.end()) shared = runs.insert(runs.end(), {&source});
    shared->item_sizes += SumItemSizes(source.members());
    shared->keeps_repeats |= part.view.source().get() != &source;
    shared->parts.push_back(std::move(part));
    concurrency = std::max(concurrency, source.concurrency());
  }
  return ParallelFor(std::ssize(runs), concurrency,
                     [&](Index i) { return ReadSharedBlocks(runs[i]); });
}

}  // namespace ixform::internal
