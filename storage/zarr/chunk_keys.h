// The keys that an array's metadata names as its chunks or shards. Only these are ever erased.

#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/zarr/metadata.h"

namespace ixform::internal {

struct ChunkKeys {
  // Two, if the metadata leaves the separator open.
  static std::vector<ChunkKeys> Of(const ZarrMetadata& metadata);

  static absl::StatusOr<ChunkKeys> FromJson(const Json& saved);
  Json ToJson() const;

  // The position on the grid. With `is_folder`, the start of one.
  std::optional<RankVector<Index>> Parse(std::string_view key, bool is_folder = false) const;

  bool starts_with_c = false;
  char separator = '.';
  std::optional<RankVector<Index>> counts;  // Along each dimension. Nothing stands for any grid.
};

struct FoundChunks {
  std::vector<std::string> keys;
  std::vector<std::string> folders;  // Directly below the array.

  // Files and folders that are not chunks, but have the name of one or of one's folder.
  std::vector<std::string> obstacles;

  bool shows_node = false;  // Whether the array's own metadata was listed.
};

// Looks only into folders that can hold chunks, and never into another array or group. It gives up
// with ResourceExhausted before it lists more than `most_folders`.
absl::StatusOr<FoundChunks> FindChunks(const ZarrPlace& place, const ChunkKeys& keys,
                                       Index most_folders = std::numeric_limits<Index>::max());

}  // namespace ixform::internal
