// Puts a new array or group in a store without harm to what is there.

#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "ixform/storage/zarr/recovery.h"

namespace ixform::internal {

// An array that does not open until it is published. Any that it replaces stays whole until then.
class ArrayDraft {
 public:
  // Opens the array as it will be once it is published.
  static absl::StatusOr<View> Preview(const ZarrPlace& place, const ZarrDocuments& documents,
                                      const Context& context);

  static absl::StatusOr<ArrayDraft> Start(const ZarrPlace& place, const ZarrDocuments& documents,
                                          bool overwrite, Claim::Purpose purpose,
                                          const Context& context);

  // Fails if `source` may be a view of the array that is replaced from before its last append.
  absl::Status CheckHasAllRows(const View& source) const;

  // For writing each chunk or shard once. The draft must outlive the view.
  absl::StatusOr<View> OpenToFill();

  absl::Status Publish();

  // Removes what was written, after a failure. Unless an array was there, a mark stays to say so.
  absl::Status Abandon();

  Claim& claim() { return *claim_; }
  bool replaces() const { return !old_.empty(); }

 private:
  ArrayDraft(std::unique_ptr<Claim> claim, ZarrDocuments documents, Context context);

  std::unique_ptr<Claim> claim_;
  std::optional<std::chrono::steady_clock::time_point> refusing_since_;  // Other writers.
  ZarrDocuments documents_;
  Context context_;
  std::vector<ChunkKeys> old_;
  RankVector<Index> old_shape_;
  std::vector<std::string> old_documents_;
  Work work_;
  int generation_ = 0;
  bool is_published_ = false;  // Ahead of its chunks, as a transactional store needs.
};

absl::StatusOr<View> CreateZarrArray(const ZarrPlace& place, IndexSpan shape, const DataType& dtype,
                                     const CreateOptions& options, const Context& context);

// The writable view of an array that has just been published with these documents.
absl::StatusOr<View> OpenPublished(const ZarrPlace& place, const ZarrDocuments& documents,
                                   const Context& context, bool sync);

// Fails unless the folder holds neither an array nor a group.
absl::Status CheckNoNode(const ZarrPlace& place);

absl::StatusOr<NodeText> ComposeGroup(const Json& attributes, int version);

// Stores the metadata, and ends the claim.
absl::Status PublishGroup(Claim& claim, const NodeText& group, const Context& context);

absl::Status CreateZarrGroup(const ZarrPlace& place, const Json& attributes, int version,
                             const Context& context);

}  // namespace ixform::internal
