#include "ixform/storage/zarr/group_append.h"

#include <algorithm>
#include <map>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/blocks.h"
#include "ixform/storage/view/repeats.h"
#include "ixform/storage/zarr/consolidated.h"
#include "ixform/storage/zarr/recovery.h"
#include "ixform/storage/zarr/reshape.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

class GroupAppend {
 public:
  GroupAppend(Claim& claim, const Context& context) : claim_(claim), context_(context) {}

  // Claims an array, and checks it. `path` is from the group, and ends with a slash.
  absl::Status Add(const std::string& path, const MemberAppend& member, int version,
                   const OpenOptions& options) {
    const ZarrPlace place = claim_.place().Below(path);
    IXFORM_ASSIGN_OR_RETURN(std::unique_ptr<Claim> claim,
                            OwnPlace(place, Claim::Purpose::kChange, context_));
    IXFORM_ASSIGN_OR_RETURN(const ZarrArray::Pointer array,
                            ZarrArray::Load(place, version, context_, {options}));
    const RankVector<Index>& shape = array->metadata().shape;
    if (member.axis < 0 || member.axis >= std::ssize(shape))
      return InvalidArgument(place.Locate(), " has no dimension ", member.axis);
    if (member.values.dtype() != array->info().dtype) {
      return InvalidArgument(place.Locate(), " holds ", array->info().dtype.name(), ", not ",
                             member.values.dtype().name());
    }
    if (shape[member.axis] != member.length) {
      return absl::AbortedError(absl::StrCat(place.Locate(), " has the length ", shape[member.axis],
                                             " along dimension ", member.axis, ", not ",
                                             member.length, "; nothing was appended"));
    }
    IXFORM_ASSIGN_OR_RETURN(View values, KeepingRepeats(member.values));
    IXFORM_ASSIGN_OR_RETURN(
        Growth growth,
        At(Growth::Plan(*array, *claim, values.shape(), member.axis), place.Locate()));
    // Its shape would say from the start that the work is to go forward.
    if (values.shape()[member.axis] == 0) return absl::OkStatus();
    paths_.push_back(path);
    parts_.push_back({std::move(claim), std::move(growth), std::move(values),
                      static_cast<int>(std::ranges::count(path, '/'))});
    return KeepClaims();
  }

  absl::Status Run() {
    if (parts_.empty()) return absl::OkStatus();
    const bool is_transactional = claim_.place().store->traits().is_transactional;
    IXFORM_RETURN_IF_ERROR(claim_.Record(Work{.appended = paths_}.ToJson()));
    if (absl::Status written = NoThrow([&] { return WriteValues(); }); !written.ok()) {
      bool is_undone = true;
      for (Part& part : parts_) is_undone &= part.growth.GiveUp().ok();
      if (is_undone || is_transactional)
        Uninterrupted([&] { return claim_.Release(); }).IgnoreError();
      return written;
    }
    absl::Status committed = Commit();
    if (committed.ok()) return committed;
    parts_.clear();
    GiveUpWork(claim_, context_).IgnoreError();
    return committed;
  }

 private:
  struct Part {
    std::unique_ptr<Claim> claim;
    Growth growth;
    View values;
    int levels;                // Below the group.
    std::optional<View> tail;  // Where the values go.
  };

  static constexpr Index kBlockBytes = Index{128} << 20;

  absl::Status KeepClaims() {
    for (const Part& part : parts_) IXFORM_RETURN_IF_ERROR(part.claim->Keep());
    return claim_.Keep();
  }

  absl::Status ForEachPart(absl::FunctionRef<absl::Status(Part&)> step) {
    return ParallelFor(std::ssize(parts_), claim_.place().store->traits().requests_in_flight,
                       [&](Index i) { return step(parts_[i]); });
  }

  // Small arrays go side by side, and large ones in turn, each with all the memory.
  absl::Status WriteValues() {
    IXFORM_RETURN_IF_ERROR(ForEachPart([](Part& part) -> absl::Status {
      IXFORM_ASSIGN_OR_RETURN(part.tail, part.growth.Begin(part.levels));
      return absl::OkStatus();
    }));
    const Index share = kBlockBytes / std::ssize(parts_);
    const auto is_small = [&](const Part& part) {
      const DataType& dtype = part.values.dtype();
      return !dtype.is_variable_length() &&
             SaturatingProduct(part.values.shape(), dtype.item_size()) <= share;
    };
    IXFORM_RETURN_IF_ERROR(ForEachPart(
        [&](Part& part) { return is_small(part) ? WriteBlocks(part) : absl::OkStatus(); }));
    for (const Part& part : parts_) {
      if (!is_small(part)) IXFORM_RETURN_IF_ERROR(WriteBlocks(part));
    }
    return absl::OkStatus();
  }

  absl::Status WriteBlocks(const Part& part) {
    IXFORM_ASSIGN_OR_RETURN(
        Blocks blocks,
        Blocks::Create(*part.tail, {.memory = kBlockBytes, .unit = SplitUnit::kShards}));
    while (const std::optional<Block> block = blocks.Next()) {
      IXFORM_ASSIGN_OR_RETURN(const View from, part.values.Select(block->selection()));
      IXFORM_ASSIGN_OR_RETURN(const View to, part.tail->Select(block->selection()));
      IXFORM_ASSIGN_OR_RETURN(const Array values, from.Read());
      IXFORM_RETURN_IF_ERROR(to.Write(values.ref()));
      IXFORM_RETURN_IF_ERROR(KeepClaims());
    }
    return absl::OkStatus();
  }

  absl::Status Commit() {
    IXFORM_RETURN_IF_ERROR(ForEachPart([](Part& part) { return part.growth.Commit(); }));
    IXFORM_RETURN_IF_ERROR(RefreshMembers(claim_.place(), paths_, context_));
    return ForEachPart([](Part& part) { return part.claim->Release(); });
  }

  Claim& claim_;
  const Context& context_;
  std::vector<std::string> paths_;
  std::vector<Part> parts_;
};

// The path of a member in one spelling, with a slash at its end.
absl::StatusOr<std::string> MemberFolder(const ZarrPlace& group, std::string_view path) {
  IXFORM_ASSIGN_OR_RETURN(ZarrPlace member, ZarrPlace::At(group.store, path));
  if (member.folder.empty()) return InvalidArgument("a member needs a name");
  return std::move(member.folder);
}

}  // namespace

absl::Status AppendToGroup(const ZarrPlace& group, int version,
                           absl::Span<const MemberAppend> members, const Context& context,
                           const OpenOptions& options) {
  // Writers claim the arrays in one order, so that no two wait for each other.
  std::map<std::string, const MemberAppend*> by_path;
  for (const MemberAppend& member : members) {
    IXFORM_ASSIGN_OR_RETURN(std::string path, MemberFolder(group, member.path));
    if (!by_path.emplace(std::move(path), &member).second)
      return InvalidArgument("the array \"", member.path, "\" is named twice");
  }
  IXFORM_RETURN_IF_ERROR(At(group.store->CheckExclusion(group.folder), group.Locate()));
  IXFORM_ASSIGN_OR_RETURN(const std::unique_ptr<Claim> claim,
                          OwnPlace(group, Claim::Purpose::kChange, context));
  GroupAppend append(*claim, context);
  for (const auto& [path, member] : by_path)
    IXFORM_RETURN_IF_ERROR(append.Add(path, *member, version, options));
  IXFORM_RETURN_IF_ERROR(append.Run());
  return At(claim->Release(), group.Locate(), " has been appended to, but");
}

absl::Status SettleGroupAppend(Claim& group, const std::vector<std::string>& paths,
                               const Context& context) {
  struct Unfinished {
    std::unique_ptr<Claim> claim;
    RankVector<Index> shape;
    ZarrArray::Pointer array;
  };
  std::vector<Unfinished> members;
  std::vector<std::string> folders;
  bool goes_forward = false;
  for (const std::string& path : paths) {
    // A damaged record must not block the group.
    const absl::StatusOr<std::string> folder = MemberFolder(group.place(), path);
    if (!folder.ok()) continue;
    folders.push_back(*folder);
    const ZarrPlace place = group.place().Below(folders.back());
    IXFORM_ASSIGN_OR_RETURN(const std::optional<ClaimMark> mark, Claim::Peek(place));
    if (!mark || Work::From(mark->work).value_or(Work()).levels_to_group == 0) continue;
    IXFORM_ASSIGN_OR_RETURN(std::unique_ptr<Claim> claim,
                            Claim::Take(place, Claim::Purpose::kChange));
    IXFORM_ASSIGN_OR_RETURN(const Work work, Work::Of(*claim));
    if (work.levels_to_group == 0 || !work.extent) continue;
    IXFORM_ASSIGN_OR_RETURN(ZarrArray::Pointer array,
                            FindClaimedArray(*claim, work.extent->size(), context));
    goes_forward |= array && array->metadata().shape == *work.extent;
    members.push_back({std::move(claim), *work.extent, std::move(array)});
  }
  for (const auto& [claim, shape, array] : members) {
    if (!array) continue;
    IXFORM_RETURN_IF_ERROR(group.Keep());
    IXFORM_RETURN_IF_ERROR(goes_forward ? GrowTo(*array, *claim, shape)
                                        : EraseBeyondShape(*claim, shape, context));
  }
  IXFORM_RETURN_IF_ERROR(RefreshMembers(group.place(), folders, context));
  for (const Unfinished& member : members) IXFORM_RETURN_IF_ERROR(member.claim->Release());
  return absl::OkStatus();
}

}  // namespace ixform::internal
