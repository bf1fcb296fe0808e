// A Zarr array as a source.

#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "ixform/storage/chunked/object_writer.h"
#include "ixform/storage/zarr/claim.h"
#include "ixform/storage/zarr/metadata.h"
#include "ixform/storage/zarr/metadata_watch.h"

namespace ixform::internal {

struct ZarrAccess {
  OpenOptions options;

  // If set, the array's metadata is not the stored one, and it writes under this claim, which must
  // outlive it.
  Claim* claim = nullptr;

  // Whether each object is absent until it is written, and is written once.
  bool starts_empty = false;
};

class ZarrArray final : public ChunkedSource,
                        public SourceEditor,
                        private ObjectSink,
                        public std::enable_shared_from_this<ZarrArray> {
 public:
  using Pointer = std::shared_ptr<const ZarrArray>;

  static absl::StatusOr<Pointer> Make(const ZarrPlace& place, const ZarrDocuments& documents,
                                      const Context& context, const ZarrAccess& access);

  // The array as it is stored now.
  static absl::StatusOr<Pointer> Load(const ZarrPlace& place, int version, const Context& context,
                                      const ZarrAccess& access);

  ZarrArray(ZarrPlace place, ZarrDocuments documents, ZarrMetadata metadata, ZarrAccess access);

  std::string identity() const override { return place_.Identify(); }
  absl::StatusOr<std::unique_ptr<ChunkFinder>> StartRead(Index count) const override;
  absl::StatusOr<std::vector<RankVector<Index>>> ListStored() const override;
  using ChunkedSource::Read;
  absl::Status Read(absl::Span<const Transfer> transfers, const Progress& progress) const override;
  absl::Status CheckIsCurrent() const override;
  absl::StatusOr<RankVector<Index>> FindStoredShape() const override;
  absl::Status Write(absl::Span<const Transfer> transfers) const override;

  const ObjectSink* object_sink() const override { return this; }
  const SourceEditor* editor() const override { return this; }
  Edited Resize(IndexSpan shape) const override;
  Edited Append(const ConstArrayRef& values, int axis) const override;
  Edited UpdateAttributes(const Json& changes) const override;

  const ZarrPlace& place() const { return place_; }
  const ZarrDocuments& documents() const { return documents_; }
  const ZarrMetadata& metadata() const { return metadata_; }
  const OpenOptions& options() const { return access_.options; }
  const Context& context() const { return array_.context; }

  // The shape of the first chunk or shard.
  IndexSpan first_object() const { return usual_format_->shape; }

  const MetadataWatch& watch() const { return watch_; }

  // Whether any object may have been stored through it.
  bool has_stored() const { return has_stored_; }

  // Fails if a transfer reaches outside the shape that the array has `now`.
  absl::Status CheckStillInside(const ZarrArray& now, absl::Span<const Transfer> transfers) const;

 private:
  using Format = std::shared_ptr<const ChunkFormat>;
  class Finder;

  absl::Status Initialize(const Context& context);
  absl::Status CheckShardSizes() const;
  absl::Status FindSeparator();
  absl::StatusOr<Format> BuildFormat(IndexSpan shape) const;

  absl::StatusOr<Format> FormatOf(IndexSpan object) const override;
  absl::Status Replace(IndexSpan object, bool needs_current, Store::Updater update) const override;
  absl::StatusOr<bool> PrepareForPart() const override;

  std::string KeyOf(IndexSpan object) const;
  std::string CacheKeyOf(IndexSpan object) const;

  // Runs `change` on the array as it is now, under its claim, and opens the result.
  absl::StatusOr<Pointer> Change(
      absl::FunctionRef<absl::Status(const ZarrArray&, Claim&)> change) const;

  const ZarrPlace place_;
  const ZarrDocuments documents_;
  ZarrMetadata metadata_;
  const ZarrAccess access_;
  Format usual_format_;  // That of the first object, and on a regular grid of every object.
  const MetadataWatch watch_{*this};
  mutable std::atomic<bool> has_stored_ = false;
};

absl::StatusOr<View> OpenZarrArray(const ZarrPlace& place, const ZarrDocuments& documents,
                                   const Context& context, const ZarrAccess& access);

}  // namespace ixform::internal
