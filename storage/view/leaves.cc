#include "ixform/storage/view/leaves.h"

#include <algorithm>
#include <optional>
#include <set>

#include "ixform/storage/base/memory_limit.h"
#include "ixform/storage/base/observer.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/scatter/sink.h"
#include "ixform/storage/view/staging.h"
#include "ixform/storage/view/straighten.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// A larger transfer is worth cutting into blocks for several threads.
constexpr Index kMostStagedBytesOfTransfer = Index{4} << 20;
constexpr Index kMostStagedBytes = Index{32} << 20;

// Each sink calls the next, on a stack of bounded size.
constexpr int kMaxSinkDepth = 256;

// The first address of an array's bytes, and the one past its last.
std::pair<uintptr_t, uintptr_t> AddressesOf(const ConstArrayRef& array) {
  auto low = reinterpret_cast<uintptr_t>(array.data);
  uintptr_t high = low + array.dtype.item_size();
  for (size_t d = 0; d < array.shape.size(); ++d) {
    (array.byte_strides[d] < 0 ? low : high) += array.byte_strides[d] * (array.shape[d] - 1);
  }
  return {low, high};
}

absl::Status CheckInside(const IndexTransform& transform, const IndexDomain& domain) {
  for (int d = 0; d < transform.output_rank(); ++d)
    IXFORM_RETURN_IF_ERROR(CheckOutputs(transform.maps()[d], transform.domain(), domain, d));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Array> AllocateResult(const View& view) {
  IXFORM_RETURN_IF_ERROR(view.domain().CountElements().status());
  return Array::Allocate(view.dtype(), view.shape());
}

absl::Status AddTransfer(Leaves& leaves, const View& view, const ArrayRef& array,
                         StringPool* strings) {
  return leaves.Add(
      *view.source(),
      {view.transform(), {array.data, array.byte_strides, FromOrigin(view.domain()), strings}});
}

absl::StatusOr<const Source*> EnterMember(const Source& source, MemberTransfer& routed) {
  IndexTransform& selection = routed.transfer.source;
  if (routed.member >= source.members().size() ||
      selection.output_rank() != source.members()[routed.member].rank() ||
      selection.domain().shape() != routed.transfer.memory.transform.domain().shape()) {
    return InvalidArgument("a source of the format \"", source.info().format,
                           "\" routed a transfer that does not fit its member ", routed.member);
  }
  const View& member = source.members()[routed.member];
  IXFORM_RETURN_IF_ERROR(CheckInside(selection, member.domain()));
  IXFORM_ASSIGN_OR_RETURN(selection,
                          Substitute(selection.domain(), selection.maps(), member.transform()));
  IXFORM_RETURN_IF_ERROR(CheckInside(selection, member.info().domain));
  return member.source().get();
}

std::vector<const Source*> AllSources(const Source& source) {
  std::vector<const Source*> all = {&source};
  std::set<const Source*> seen;
  for (size_t i = 0; i < all.size(); ++i) {
    for (const View& member : all[i]->members()) {
      if (seen.insert(member.source().get()).second) all.push_back(member.source().get());
    }
  }
  return all;
}

bool Leaves::LooksThrough(const Source& source) const {
  if (purpose_ == Purpose::kPlan && !source.members().empty()) return true;
  if (purpose_ == Purpose::kWrite)
    return source.forwarding() == Source::Forwarding::kReadsAndWrites;
  return source.forwarding() != Source::Forwarding::kNone;
}

absl::Status Leaves::Add(const Source& source, Transfer&& transfer) {
  IXFORM_ASSIGN_OR_RETURN(const Index count, transfer.source.domain().CountElements());
  if (count == 0) return absl::OkStatus();
  IXFORM_RETURN_IF_ERROR(CheckInside(transfer.source, source.info().domain));
  if (purpose_ != Purpose::kStage && !LooksThrough(source) && !MayStraighten(transfer.source)) {
    AddLeaf(source, std::move(transfer));
    return absl::OkStatus();
  }
  Pending pending;
  pending.emplace_back(&source, std::move(transfer));
  return Follow(std::move(pending));
}

absl::Status Leaves::AddBlock(const Source& source, Transfer&& transfer) {
  const ComputedSource* computed = source.internal_computed();
  if (computed == nullptr || LooksThrough(source)) return Add(source, std::move(transfer));
  Pending pending;
  IXFORM_RETURN_IF_ERROR(Stage(*computed, transfer, pending));
  return Follow(std::move(pending));
}

absl::Status Leaves::Stage(const ComputedSource& source, const Transfer& transfer,
                           Pending& pending) {
  IXFORM_ASSIGN_OR_RETURN(ComputedSource::Staged staged, source.Stage(transfer));
  staged_steps_.push_back(std::move(staged.finish));
  for (MemberTransfer& read : staged.reads) {
    IXFORM_ASSIGN_OR_RETURN(const Source* member, EnterMember(source, read));
    pending.emplace_back(member, std::move(read.transfer));
  }
  return absl::OkStatus();
}

// A stack, not recursion, since views may be nested to any depth.
absl::Status Leaves::Follow(Pending pending) {
  while (!pending.empty()) {
    auto [next, part] = std::move(pending.back());
    pending.pop_back();
    // The parts of a write would no longer be in C order.
    if (purpose_ != Purpose::kWrite) {
      IXFORM_ASSIGN_OR_RETURN(std::vector<Transfer> straight, Straighten(part));
      for (size_t i = straight.size(); i-- > 0;) pending.emplace_back(next, std::move(straight[i]));
      if (!straight.empty()) continue;
    }
    if (!LooksThrough(*next)) {
      const ComputedSource* computed = next->internal_computed();
      if (purpose_ != Purpose::kStage || computed == nullptr) {
        AddLeaf(*next, std::move(part));
      } else if (const Index bytes = computed->StagedBytes(part);
                 bytes <= kMostStagedBytesOfTransfer &&
                 staged_bytes_ + bytes <= MemoryLimit::Apply(kMostStagedBytes)) {
        staged_bytes_ += bytes;
        IXFORM_RETURN_IF_ERROR(Stage(*computed, part, pending));
      } else {
        large_.push_back({computed, std::move(part)});
      }
      continue;
    }
    IXFORM_ASSIGN_OR_RETURN(std::vector<MemberTransfer> routed, next->Route(part));
    const auto first = std::ssize(pending);
    for (MemberTransfer& step : routed) {
      if (step.transfer.source.domain().empty()) continue;
      IXFORM_ASSIGN_OR_RETURN(const Source* member, EnterMember(*next, step));
      if (const auto& sink = step.transfer.memory.internal_sink;
          sink && sink != part.memory.internal_sink) {
        if (sink->depth() > kMaxSinkDepth)
          return InvalidArgument("computed views are nested past the limit of ", kMaxSinkDepth);
        sinks_.push_back(sink);
      } else if (purpose_ != Purpose::kPlan && member->info().dtype != next->info().dtype) {
        return InvalidArgument("a source of ", next->info().dtype.name(),
                               " cannot forward to a member of ", member->info().dtype.name());
      }
      pending.emplace_back(member, std::move(step.transfer));
    }
    std::reverse(pending.begin() + first, pending.end());
  }
  return absl::OkStatus();
}

void Leaves::AddLeaf(const Source& source, Transfer&& transfer) {
  const bool is_first = leaves_.empty() || leaves_[0].source == &source;
  const size_t place = is_first ? 0 : places_.try_emplace(&source, leaves_.size()).first->second;
  if (place == leaves_.size()) leaves_.emplace_back().source = &source;
  leaves_[place].transfers.push_back(std::move(transfer));
}

absl::StatusOr<Leaves> Leaves::Of(const View& view) {
  Leaves leaves(Purpose::kPlan);
  IXFORM_RETURN_IF_ERROR(leaves.Add(
      *view.source(), {view.transform(), {.transform = IndexTransform::Identity(view.domain())}}));
  return leaves;
}

bool Leaves::Overlap(const ConstArrayRef& array) const {
  const auto overlaps = [&](const Source* source) {
    const std::optional<ConstArrayRef>& memory = source->info().memory;
    if (!memory) return false;
    const auto ours = AddressesOf(*memory);
    const auto theirs = AddressesOf(array);
    return ours.first < theirs.second && theirs.first < ours.second;
  };
  return std::ranges::any_of(leaves_, [&](const Leaf& leaf) {
    return leaf.source->members().empty() ? overlaps(leaf.source)
                                          : std::ranges::any_of(AllSources(*leaf.source), overlaps);
  });
}

absl::Status Leaves::Read() const {
  const auto is_computed = [](const Leaf& leaf) {
    return leaf.source->internal_computed() != nullptr;
  };
  if (std::ranges::none_of(leaves_, is_computed)) {
    IXFORM_RETURN_IF_ERROR(ReadSources());
    IXFORM_RETURN_IF_ERROR(ReadComputed());
    return CheckSinks();
  }
  Leaves staged(Purpose::kStage);
  for (const auto& [source, transfers] : leaves_) {
    for (const Transfer& transfer : transfers)
      IXFORM_RETURN_IF_ERROR(staged.Add(*source, Transfer(transfer)));
  }
  IXFORM_RETURN_IF_ERROR(staged.Read());
  IXFORM_RETURN_IF_ERROR(CheckSinks());
  for (const auto& [source, transfers] : leaves_)
    Observer::ReportFinished(*source, transfers.data());
  return absl::OkStatus();
}

absl::Status Leaves::ReadSources() const {
  const auto has_sink = [](const Transfer& transfer) {
    return transfer.memory.internal_sink != nullptr;
  };
  int width = 1;
  for (const Leaf& leaf : leaves_) width = std::max(width, leaf.source->concurrency());
  return ParallelFor(std::ssize(leaves_), width, [&](Index i) -> absl::Status {
    const auto& [source, transfers] = leaves_[i];
    const bool is_direct =
        source->internal_feeds_sinks() || std::ranges::none_of(transfers, has_sink);
    IXFORM_RETURN_IF_ERROR(is_direct ? source->Read(transfers) : ReadStaged(*source, transfers));
    Observer::ReportFinished(*source, transfers.data());
    return absl::OkStatus();
  });
}

absl::Status Leaves::ReadComputed() const {
  std::vector<ComputedSource::Request> by_kind[2];
  for (const ComputedSource::Request& request : large_)
    by_kind[request.source->program() != nullptr ? 0 : 1].push_back(request);
  for (const std::vector<ComputedSource::Request>& requests : by_kind) {
    if (!requests.empty()) IXFORM_RETURN_IF_ERROR(requests[0].source->ReadInBlocks(requests));
  }
  for (size_t i = staged_steps_.size(); i-- > 0;) {
    IXFORM_RETURN_IF_ERROR(CheckSinks());
    IXFORM_RETURN_IF_ERROR(staged_steps_[i]());
  }
  return absl::OkStatus();
}

// A sink that failed starves those that it feeds, so the innermost error is the cause.
absl::Status Leaves::CheckSinks() const {
  for (size_t i = sinks_.size(); i-- > 0;) IXFORM_RETURN_IF_ERROR(sinks_[i]->status());
  return absl::OkStatus();
}

}  // namespace ixform::internal
