// The work that a claim records, and how to bring it to an end from any point.
//
// Metadata decides. While an array's or a group's is there, that node is whole, and a recorded
// replacement has either not begun or is done. Once it is deleted, the replacement goes forward.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/zarr/chunk_keys.h"
#include "ixform/storage/zarr/claim.h"

namespace ixform::internal {

// All that is in here belongs to the claim.
inline constexpr std::string_view kScratchFolder = ".unfinished-copy.d/";

// The chunks of an array that is to replace another.
inline constexpr std::string_view kStagingFolder = ".unfinished-copy.d/new/";

// The array between the two passes of a copy.
inline constexpr std::string_view kIntermediateFolder = ".unfinished-copy.d/between/";

// An array's or a group's metadata, as the text to store.
struct NodeText {
  static NodeText Of(const ZarrDocuments& documents);

  std::string key;
  std::string text;
  std::string attributes;  // v2's.
};

struct Work {
  static absl::StatusOr<Work> From(const Json& saved);
  static absl::StatusOr<Work> Of(const Claim& claim);
  Json ToJson() const;

  std::vector<ChunkKeys> garbage;       // If there is no metadata, these are erased,
  std::optional<NodeText> replacement;  // and then this takes their place, with what is staged.
  bool has_scratch = false;

  // Values may lie past the array's shape, up to this one.
  std::optional<RankVector<Index>> extent;

  // The arrays that a copy of a group has begun, which another such copy may replace.
  std::vector<std::string> members;

  // In a group's claim, the arrays that are appended to as one. In theirs, how far up that group
  // is.
  std::vector<std::string> appended;
  int levels_to_group = 0;
};

// Takes the claim, and settles what a dead owner left.
absl::StatusOr<std::unique_ptr<Claim>> OwnPlace(const ZarrPlace& place, Claim::Purpose purpose,
                                                const Context& context);

// The same, and then releases it.
absl::Status SettleAndRelease(const ZarrPlace& place, const Context& context);

// Afterwards the claim records nothing but `members`.
absl::Status Settle(Claim& claim, const Context& context);

// After a failure or an interrupt, brings the recorded work to an end, and then releases the claim.
// It needs no room in the store to undo the work.
absl::Status GiveUpWork(Claim& claim, const Context& context, bool releases = true);

// Settles an append to a group whose owner has died, if there is one.
absl::Status SettleAbandonedAppend(const ZarrPlace& group, const Context& context);

// Runs `change` for each of the keys in the claimed folder, side by side.
absl::Status ForEachKey(Claim& claim, const std::vector<std::string>& keys, const Context& context,
                        absl::FunctionRef<absl::Status(const std::string&)> change);

// Erases the chunks that have these keys, and their folders. `spared` is sorted.
absl::Status EraseChunks(Claim& claim, const ChunkKeys& keys, const Context& context,
                         absl::Span<const std::string> spared = {});

// Stores the metadata. It fails if other metadata is there.
absl::Status Publish(const ZarrPlace& place, const NodeText& node);

// Erases the scratch folder, or one inside it.
absl::Status EraseScratch(Claim& claim, const ZarrPlace& scratch, const Context& context);

// Why a folder without metadata does not open, if a claim explains it. With `may_write`, a
// replacement that was cut short is finished, and the result is true.
absl::StatusOr<bool> ExplainOrFinish(const ZarrPlace& place, bool may_write,
                                     const Context& context);

}  // namespace ixform::internal
