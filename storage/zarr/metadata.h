// An array's metadata, the same for either version of Zarr.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/chunked/chunk_format.h"
#include "ixform/storage/context.h"
#include "ixform/storage/zarr/zarr.h"

namespace ixform::internal {

// The key of the metadata that keeps the offsets and byte orders of a record's fields, where Zarr's
// own type cannot. Other readers may ignore it.
inline constexpr std::string_view kRecordLayoutKey = "ixform_record_layout";

struct ZarrMetadata {
  int version = 3;
  RankVector<Index> shape;
  DataType dtype;
  ChunkGrid grid;  // Of the stored objects.
  Json codecs;     // As v3 lists them, with "bytes" or "sharding_indexed" where it belongs.
  Json fill_value;
  std::string fill;
  Json attributes;
  std::vector<std::string> labels;

  bool keys_start_with_c = false;
  char separator = '.';
  bool separator_is_declared = true;

  std::vector<std::string> notes;

  std::string ChunkKey(IndexSpan chunk, char separator) const;
};

absl::StatusOr<ZarrMetadata> ParseZarrMetadata(const ZarrDocuments& documents);

// v3's "chunk_grid".
Json GridToJson(const ChunkGrid& grid);

// The format of an object of `shape`. A codec that is missing fails only when it is used.
absl::StatusOr<ChunkFormat> BuildChunkFormat(const ZarrMetadata& metadata, IndexSpan shape,
                                             const Context& context);

// A codec or another extension, from "name", {"name", "configuration"} or {"id", ...}.
struct Extension {
  std::string name;
  Json options;

  static Extension From(const Json& entry);
  Json ToJson() const { return {{"name", name}, {"configuration", options}}; }

  // The name without "numcodecs." in front.
  std::string_view plain_name() const;

  // Whether it is one of Zarr's own ways to turn elements into bytes.
  bool is_serializer() const {
    return name == "bytes" || name == "endian" || plain_name().starts_with("vlen-");
  }

  // Whether it only says how elements are laid out, which ChunkFormat does without a Codec.
  bool is_layout() const { return name == "transpose" || is_serializer(); }
};

// A list of one in place of a single value, which some writers put for it. Otherwise `value`.
Json Listed(const Json& value);

absl::StatusOr<RankVector<Index>> ParseSizes(const Json& list, std::string_view field);

// The permutation of a transpose codec.
absl::StatusOr<RankVector<int>> ParseOrder(const Json& order, size_t rank);

}  // namespace ixform::internal
