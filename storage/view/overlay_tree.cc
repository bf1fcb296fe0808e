#include "ixform/storage/view/overlay_tree.h"

#include <algorithm>
#include <numeric>

#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr size_t kFewTiles = 12;
constexpr int kDeepestBranch = 64;
constexpr double kRoomForEachTile = 16;

bool BoxesMeet(const TileTree::Box& a, const TileTree::Box& b) {
  for (size_t d = 0; d < a.size(); ++d) {
    if (std::max(a[d].inclusive_min(), b[d].inclusive_min()) >=
        std::min(a[d].exclusive_max(), b[d].exclusive_max())) {
      return false;
    }
  }
  return true;
}

bool BoxCovers(const TileTree::Box& outer, const TileTree::Box& inner) {
  for (size_t d = 0; d < outer.size(); ++d) {
    if (outer[d].inclusive_min() > inner[d].inclusive_min() ||
        outer[d].exclusive_max() < inner[d].exclusive_max()) {
      return false;
    }
  }
  return true;
}

absl::Status ShiftOutputs(IndexTransform& transform, IndexSpan shape, IndexSpan offsets) {
  RankVector<OutputMap> maps;
  for (int d = 0; d < std::ssize(offsets); ++d) maps.push_back(OutputMap::Strided(d, offsets[d]));
  IXFORM_ASSIGN_OR_RETURN(IndexDomain whole, IndexDomain::FromShape(shape));
  const IndexTransform shift(Unchecked(), std::move(whole), std::move(maps));
  IXFORM_ASSIGN_OR_RETURN(transform, Substitute(transform.domain(), transform.maps(), shift));
  return absl::OkStatus();
}

absl::StatusOr<TileTree::Box> BoxReachedBy(const Transfer& transfer) {
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain reached, transfer.source.OutputBox());
  TileTree::Box box;
  for (const Dimension& dimension : reached.dimensions()) box.push_back(dimension.interval);
  return box;
}

}  // namespace

TileTree::TileTree(IndexSpan shape, std::vector<Box> tiles)
    : shape_(shape.begin(), shape.end()), tiles_(std::move(tiles)) {
  Box whole;
  for (const Index size : shape) whole.emplace_back(Unchecked(), 0, size);
  Numbers all(tiles_.size());
  std::iota(all.begin(), all.end(), 0);
  Grow(Showing(all, whole), whole, kRoomForEachTile * static_cast<double>(all.size()), 0);
}

TileTree::Numbers TileTree::Showing(const Numbers& candidates, const Box& box) const {
  Numbers showing;
  for (const size_t number : candidates) {
    if (!BoxesMeet(tiles_[number], box)) continue;
    if (BoxCovers(tiles_[number], box)) showing.clear();
    showing.push_back(number);
  }
  return showing;
}

std::optional<TileTree::Cut> TileTree::ChooseCut(const Numbers& showing, const Box& box) const {
  if (showing.empty() || BoxCovers(tiles_[showing.back()], box)) return std::nullopt;
  // Among a few, cutting round the top tile leaves it in one piece. Among many, halving is cheaper.
  const absl::Span<const size_t> considered =
      absl::MakeConstSpan(showing).last(showing.size() > kFewTiles ? showing.size() : 1);
  std::optional<Cut> best;
  size_t best_cost = 0;
  std::vector<Index> edges;
  for (int d = 0; d < std::ssize(box); ++d) {
    edges.clear();
    for (const size_t number : considered) {
      const IndexInterval tile = tiles_[number][d];
      if (tile.inclusive_min() > box[d].inclusive_min()) edges.push_back(tile.inclusive_min());
      if (tile.exclusive_max() < box[d].exclusive_max()) edges.push_back(tile.exclusive_max());
    }
    if (edges.empty()) continue;
    const auto middle = edges.begin() + std::ssize(edges) / 2;
    std::ranges::nth_element(edges, middle);
    size_t below = 0;
    size_t above = 0;
    for (const size_t number : showing) {
      if (tiles_[number][d].inclusive_min() < *middle) ++below;
      if (tiles_[number][d].exclusive_max() > *middle) ++above;
    }
    const size_t cost = below + above + std::max(below, above);
    if (best && cost >= best_cost) continue;
    best = Cut{d, *middle};
    best_cost = cost;
  }
  return best;
}

size_t TileTree::Grow(Numbers showing, const Box& box, double room, int depth) {
  const size_t place = branches_.size();
  branches_.emplace_back();
  const std::optional<Cut> cut =
      showing.size() > kFewTiles && depth < kDeepestBranch ? ChooseCut(showing, box) : std::nullopt;
  if (cut) {
    const auto [axis, position] = *cut;
    Box boxes[2] = {box, box};
    boxes[0][axis] = {Unchecked(), box[axis].inclusive_min(), position};
    boxes[1][axis] = {Unchecked(), position, box[axis].exclusive_max()};
    Numbers sides[2] = {Showing(showing, boxes[0]), Showing(showing, boxes[1])};
    const auto listed = static_cast<double>(sides[0].size() + sides[1].size());
    if (listed <= room) {
      branches_[place].cut = cut;
      for (const int side : {0, 1}) {
        const double share = room * static_cast<double>(sides[side].size()) / listed;
        const size_t grown = Grow(std::move(sides[side]), boxes[side], share, depth + 1);
        branches_[place].sides[side] = grown;
      }
      return place;
    }
  }
  branches_[place].tiles = std::move(showing);
  return place;
}

absl::StatusOr<std::vector<Transfer>> TileTree::Divide(const Transfer& transfer, Cut cut) const {
  RankVector<GridAxis> axes;
  for (int d = 0; d < std::ssize(shape_); ++d) {
    IXFORM_ASSIGN_OR_RETURN(
        GridAxis cells, d == cut.axis
                            ? GridAxis::Rectilinear({{cut.position}, {shape_[d] - cut.position}})
                            : GridAxis::Regular(shape_[d]));
    axes.push_back(std::move(cells));
  }
  IXFORM_ASSIGN_OR_RETURN(const Plan plan,
                          Plan::Create(transfer.source, ChunkGrid(std::move(axes))));
  std::vector<Transfer> parts;
  for (const Piece& piece : plan) {
    RestrictInPlace(parts.emplace_back(transfer), piece);
    if (piece.chunk()[cut.axis] == 0) continue;
    RankVector<Index> offsets(shape_.size(), 0);
    offsets[cut.axis] = cut.position;
    IXFORM_RETURN_IF_ERROR(ShiftOutputs(parts.back().source, shape_, offsets));
  }
  return parts;
}

absl::StatusOr<std::vector<MemberTransfer>> TileTree::Route(const Transfer& transfer) const {
  struct Pending {
    Transfer part;
    const Branch* branch;  // Null below the tree's leaves, where `candidates` takes over.
    Numbers candidates;
  };
  std::vector<MemberTransfer> routed;
  std::vector<Pending> pending = {{transfer, branches_.data(), {}}};
  while (!pending.empty()) {
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    auto [part, branch, candidates] = std::move(pending.back());
    pending.pop_back();
    IXFORM_ASSIGN_OR_RETURN(const Box box, BoxReachedBy(part));
    std::optional<Cut> cut;
    while (branch != nullptr && branch->cut && !cut) {
      const IndexInterval reached = box[branch->cut->axis];
      if (reached.exclusive_max() <= branch->cut->position) {
        branch = &branches_[branch->sides[0]];
      } else if (reached.inclusive_min() >= branch->cut->position) {
        branch = &branches_[branch->sides[1]];
      } else {
        cut = branch->cut;
      }
    }
    if (!cut) {
      candidates = Showing(branch != nullptr ? branch->tiles : candidates, box);
      branch = nullptr;
      cut = ChooseCut(candidates, box);
    }
    if (cut) {
      IXFORM_ASSIGN_OR_RETURN(std::vector<Transfer> parts, Divide(part, *cut));
      for (size_t i = parts.size(); i-- > 0;) {
        pending.push_back({std::move(parts[i]), branch, candidates});
      }
    } else if (candidates.empty()) {
      routed.push_back({tiles_.size(), std::move(part)});
    } else {
      RankVector<Index> offsets;
      for (const IndexInterval& side : tiles_[candidates.back()]) {
        offsets.push_back(-side.inclusive_min());
      }
      IXFORM_RETURN_IF_ERROR(ShiftOutputs(part.source, shape_, offsets));
      routed.push_back({candidates.back(), std::move(part)});
    }
  }
  return routed;
}

}  // namespace ixform::internal
