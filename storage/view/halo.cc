#include "ixform/storage/view/halo.h"

#include <algorithm>
#include <utility>

#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/write_order.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Its grid has three cells along each dimension: the halo before, the inside and the halo after.
class HaloSource final : public Source {
 public:
  HaloSource(View padded, std::vector<PadWidth> widths, ChunkGrid grid)
      : info_(DeriveInfo(padded, "pad")),
        padded_(std::move(padded)),
        widths_(std::move(widths)),
        grid_(std::move(grid)) {
    info_.writable = padded_.info().writable;
  }

  const SourceInfo& info() const override { return info_; }
  absl::Span<const View> members() const override { return {&padded_, 1}; }
  Forwarding forwarding() const override { return Forwarding::kReads; }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    return ReadMembers(transfers);
  }

  absl::Status Write(absl::Span<const Transfer> transfers) const override {
    std::vector<Transfer> ordered;
    for (const Transfer& transfer : transfers) IXFORM_RETURN_IF_ERROR(AddParts(transfer, ordered));
    return WriteThrough(*padded_.source(), ordered);
  }

  Recipe Describe(absl::Span<const size_t> /*needed*/) const override {
    Json widths = Json::array();
    for (const auto [before, after] : widths_) widths.push_back({before, after});
    return {"halo", {{"widths", widths}}, {padded_}};
  }

 private:
  // Corners come first, then edges, and the inside last, so that it wins.
  absl::Status AddParts(const Transfer& transfer, std::vector<Transfer>& ordered) const {
    IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(transfer.source, grid_));
    std::vector<std::pair<int, MemberTransfer>> parts;
    for (const Piece& piece : plan) {
      int inside = 0;
      for (int d = 0; d < grid_.rank(); ++d) {
        if (grid_[d].Bounds(piece.chunk()[d]).inclusive_min() == widths_[d].before) ++inside;
      }
      MemberTransfer& part = parts.emplace_back(inside, MemberTransfer{0, transfer}).second;
      piece.internal_narrow(part.transfer.source);
      piece.internal_narrow(part.transfer.memory.transform);
      IXFORM_RETURN_IF_ERROR(EnterMember(*this, part).status());
    }
    for (int wanted = 0; wanted <= grid_.rank(); ++wanted) {
      for (auto& [inside, part] : parts) {
        if (inside == wanted) ordered.push_back(std::move(part.transfer));
      }
    }
    return absl::OkStatus();
  }

  SourceInfo info_;
  const View padded_;
  const std::vector<PadWidth> widths_;
  const ChunkGrid grid_;
};

}  // namespace

absl::StatusOr<View> WithHalo(const View& padded, const std::vector<PadWidth>& widths) {
  const auto is_none = [](PadWidth width) { return width.before == 0 && width.after == 0; };
  if (!padded.info().writable || padded.domain().empty() || std::ranges::all_of(widths, is_none))
    return padded;
  std::vector<PadWidth> each = widths;
  if (each.size() == 1) each.resize(padded.rank(), widths[0]);
  if (std::ssize(each) != padded.rank()) return InvalidArgument("the halo has another rank");
  RankVector<GridAxis> axes;
  for (int d = 0; d < padded.rank(); ++d) {
    const auto [before, after] = each[d];
    const Index size = padded.domain()[d].interval.size();
    if (before < 0 || after < 0 || before >= size || after >= size - before)
      return InvalidArgument("the halo does not fit ", NameDimension(padded.domain(), d));
    std::vector<GridAxis::Run> cells;
    for (const Index cell : {before, size - before - after, after}) {
      if (cell > 0) cells.push_back({cell});
    }
    IXFORM_ASSIGN_OR_RETURN(GridAxis axis, GridAxis::Rectilinear(cells));
    axes.push_back(std::move(axis));
  }
  return View(std::make_shared<HaloSource>(padded, std::move(each), ChunkGrid(std::move(axes))));
}

absl::StatusOr<View> RemakeHalo(const Recipe& recipe) {
  std::vector<PadWidth> widths;
  for (const Json& width : recipe.arguments.at("widths"))
    widths.push_back({width.at(0).get<Index>(), width.at(1).get<Index>()});
  IXFORM_ASSIGN_OR_RETURN(const View padded, recipe.members.at(0).Select(Ellipsis()));
  return WithHalo(padded, widths);
}

}  // namespace ixform::internal
