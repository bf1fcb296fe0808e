#include "ixform/storage/source.h"

#include "absl/strings/str_cat.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/view/write_order.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

absl::Status Cannot(const SourceInfo& info, std::string_view what) {
  return absl::FailedPreconditionError(
      absl::StrCat("an array of the format \"", info.format, "\" cannot ", what));
}

// Pairs each place in memory with every element of `member`, whose dimensions follow its own.
absl::StatusOr<Transfer> NeedWhole(const IndexDomain& member, Placement memory) {
  const IndexTransform places = IndexTransform::Identity(memory.transform.domain());
  RankVector<Dimension> dimensions = places.domain().dimensions();
  RankVector<OutputMap> maps;
  for (const Dimension& dimension : member.dimensions()) {
    maps.push_back(OutputMap::Strided(static_cast<int>(dimensions.size())));
    dimensions.push_back({dimension.interval});
  }
  IXFORM_ASSIGN_OR_RETURN(memory.transform,
                          internal::Reindex(dimensions, places.maps(), memory.transform));
  return Transfer{IndexTransform({}, memory.transform.domain(), std::move(maps)), memory};
}

}  // namespace

absl::Status Source::Write(absl::Span<const Transfer> /*transfers*/) const {
  return absl::FailedPreconditionError("the array is read-only");
}

absl::StatusOr<std::vector<RankVector<Index>>> Source::ListStored() const {
  return absl::UnimplementedError("the array cannot list its stored chunks");
}

absl::Span<const View> Source::members() const { return {}; }

absl::StatusOr<std::vector<MemberTransfer>> Source::Route(const Transfer& transfer) const {
  std::vector<MemberTransfer> routed;
  for (const View& member : members()) {
    Transfer part = transfer;
    if (member.shape() == info().domain.shape()) {
      for (int d = 0; d < member.rank(); ++d) {
        Index& offset = part.source.internal_maps()[d].internal_offset();
        offset = internal::MulAdd(offset, 1, member.domain()[d].interval.inclusive_min());
      }
    } else if (forwarding() == Forwarding::kNone) {
      IXFORM_ASSIGN_OR_RETURN(part, NeedWhole(member.domain(), transfer.memory));
    } else {
      return internal::InvalidArgument("a source that forwards to a member of another shape, ",
                                       internal::Tuple(member.shape()), ", must override Route");
    }
    routed.push_back({routed.size(), std::move(part)});
  }
  return routed;
}

Recipe Source::Describe(absl::Span<const size_t> /*needed*/) const {
  if (!info().location.empty()) return {"stored", {{"location", info().location}}};
  return {info().memory ? "memory" : ""};
}

absl::Status Source::ReadMembers(absl::Span<const Transfer> transfers) const {
  if (forwarding() == Forwarding::kNone)
    return Cannot(info(), "read its members: it does not forward");
  return internal::NoThrow([&]() -> absl::Status {
    internal::Leaves leaves;
    for (const Transfer& transfer : transfers)
      IXFORM_RETURN_IF_ERROR(leaves.Add(*this, Transfer(transfer)));
    return leaves.Read();
  });
}

absl::Status Source::WriteMembers(absl::Span<const Transfer> transfers) const {
  if (forwarding() != Forwarding::kReadsAndWrites) return Source::Write(transfers);
  return internal::NoThrow([&] { return internal::WriteThrough(*this, transfers); });
}

}  // namespace ixform
