#include "ixform/storage/view/leaves.h"

#include <algorithm>

#include "ixform/storage/base/parallel.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// The first address of an array's bytes, and the one past its last.
std::pair<uintptr_t, uintptr_t> AddressesOf(const ConstArrayRef& array) {
  auto low = reinterpret_cast<uintptr_t>(array.data);
  uintptr_t high = low + array.dtype.item_size();
  for (size_t d = 0; d < array.shape.size(); ++d) {
    (array.byte_strides[d] < 0 ? low : high) += array.byte_strides[d] * (array.shape[d] - 1);
  }
  return {low, high};
}

}  // namespace

absl::Status Leaves::Add(const Source& source, Transfer transfer) {
  IXFORM_ASSIGN_OR_RETURN(const Index count, transfer.source.domain().CountElements());
  if (count == 0) return absl::OkStatus();
  for (int d = 0; d < transfer.source.output_rank(); ++d) {
    IXFORM_RETURN_IF_ERROR(
        CheckOutputs(transfer.source.maps()[d], transfer.source.domain(), source.info().domain, d));
  }
  if (dynamic_cast<const ConcatSource*>(&source) == nullptr) {
    AddLeaf(source, std::move(transfer));
    return absl::OkStatus();
  }
  // A stack, not recursion, since views may be nested to any depth.
  std::vector<std::pair<const Source*, Transfer>> pending;
  pending.emplace_back(&source, std::move(transfer));
  while (!pending.empty()) {
    auto [next, part] = std::move(pending.back());
    pending.pop_back();
    const auto* concat = dynamic_cast<const ConcatSource*>(next);
    if (concat == nullptr) {
      AddLeaf(*next, std::move(part));
      continue;
    }
    IXFORM_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(part.source, concat->grid()));
    const auto first = std::ssize(pending);
    for (const Piece& piece : plan) {
      const View& member = concat->members()[piece.chunk()[concat->axis()]];
      IXFORM_ASSIGN_OR_RETURN(Transfer local, part.Restrict(piece));
      IXFORM_ASSIGN_OR_RETURN(
          local.source, Substitute(local.source.domain(), local.source.maps(), member.transform()));
      pending.emplace_back(member.source().get(), std::move(local));
    }
    std::reverse(pending.begin() + first, pending.end());
  }
  return absl::OkStatus();
}

void Leaves::AddLeaf(const Source& source, Transfer transfer) {
  const auto [place, is_new] = places_.try_emplace(&source, leaves_.size());
  if (is_new) leaves_.emplace_back().source = &source;
  leaves_[place->second].transfers.push_back(std::move(transfer));
}

absl::StatusOr<Leaves> Leaves::Of(const View& view) {
  Leaves leaves;
  IXFORM_RETURN_IF_ERROR(leaves.Add(
      *view.source(), {view.transform(), {.transform = IndexTransform::Identity(view.domain())}}));
  return leaves;
}

bool Leaves::Overlap(const ConstArrayRef& array) const {
  return std::ranges::any_of(leaves_, [&](const Leaf& leaf) {
    const auto* memory = dynamic_cast<const MemorySource*>(leaf.source);
    if (memory == nullptr) return false;
    const auto ours = AddressesOf(memory->array());
    const auto theirs = AddressesOf(array);
    return ours.first < theirs.second && theirs.first < ours.second;
  });
}

absl::Status Leaves::Read() const {
  int width = 1;
  for (const Leaf& leaf : leaves_) width = std::max(width, leaf.source->concurrency());
  return ParallelFor(std::ssize(leaves_), width,
                     [&](Index i) { return leaves_[i].source->Read(leaves_[i].transfers); });
}

// One source after another, since two of them may be the same stored array.
absl::Status Leaves::Write() const {
  for (const Leaf& leaf : leaves_) {
    const SourceInfo& info = leaf.source->info();
    if (info.writable) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        info.location.empty() ? "the array" : info.location, " is read-only",
        info.format == "hdf5" ? ": HDF5 cannot be written, but it can be copied to Zarr" : ""));
  }
  return ParallelFor(std::ssize(leaves_), 1,
                     [&](Index i) { return leaves_[i].source->Write(leaves_[i].transfers); });
}

absl::Status MemorySource::Read(absl::Span<const Transfer> transfers) const {
  for (const Transfer& transfer : transfers) IXFORM_RETURN_IF_ERROR(transfer.CopyFrom(array_));
  return absl::OkStatus();
}

absl::Status MemorySource::Write(absl::Span<const Transfer> transfers) const {
  if (!info_.writable) return Source::Write(transfers);
  for (const Transfer& transfer : transfers) IXFORM_RETURN_IF_ERROR(transfer.CopyTo(array_));
  return absl::OkStatus();
}

}  // namespace ixform::internal
