// A Zarr array as a source.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ixform/storage/chunked/object_writer.h"
#include "ixform/storage/zarr/claim.h"
#include "ixform/storage/zarr/metadata.h"

namespace ixform::internal {

struct ZarrAccess {
  OpenOptions options;

  // If set, the array's metadata is not the stored one, and it writes under this claim, which must
  // outlive it.
  Claim* claim = nullptr;

  // Whether each object is absent until it is written, and is written once.
  bool starts_empty = false;
};

class ZarrArray final : public ChunkedSource, public SourceEditor, private ObjectSink {
 public:
  using Pointer = std::shared_ptr<const ZarrArray>;

  static absl::StatusOr<Pointer> Make(const ZarrPlace& place, const ZarrDocuments& documents,
                                      const Context& context, const ZarrAccess& access);

  ZarrArray(ZarrPlace place, ZarrDocuments documents, ZarrMetadata metadata, ZarrAccess access);

  std::string identity() const override { return place_.Identify(); }
  absl::StatusOr<std::unique_ptr<ChunkFinder>> StartRead(Index count) const override;
  absl::StatusOr<std::vector<RankVector<Index>>> ListStored() const override;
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

  absl::Status DeleteObject(IndexSpan object) const;

 private:
  using Format = std::shared_ptr<const ChunkFormat>;
  class Finder;

  absl::Status Initialize(const Context& context);
  absl::Status CheckShardSizes() const;
  absl::Status FindSeparator();
  absl::StatusOr<Format> BuildFormat(IndexSpan shape) const;

  absl::StatusOr<Format> FormatOf(IndexSpan object) const override;
  absl::Status Replace(IndexSpan object, bool needs_current, Store::Updater update) const override;

  std::string KeyOf(IndexSpan object) const;
  std::string CacheKeyOf(IndexSpan object) const;

  // Null if the stored metadata is still this. It fails if the chunks are laid out differently now.
  absl::StatusOr<Pointer> ReopenIfChanged() const;

  // Runs `change` on the array as it is now, under its claim, and opens what that returns.
  absl::StatusOr<std::shared_ptr<const Source>> Reshape(
      absl::FunctionRef<absl::StatusOr<Json>(const ZarrArray&, Claim&)> change) const;

  const ZarrPlace place_;
  const ZarrDocuments documents_;
  ZarrMetadata metadata_;
  const ZarrAccess access_;
  Format usual_format_;  // That of the first object, and on a regular grid of every object.
};

absl::StatusOr<View> OpenZarrArray(const ZarrPlace& place, const ZarrDocuments& documents,
                                   const Context& context, const ZarrAccess& access);

}  // namespace ixform::internal
