#include "ixform/storage/zarr/chunk_keys.h"

#include <algorithm>
#include <iterator>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/zarr/claim.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

bool MarksNode(std::string_view name) {
  return absl::c_linear_search(kNodeKeys, name) || name == kClaimKey;
}

// Sorts what `folder` holds, and returns the folders to look into next.
std::vector<std::string> Classify(const ChunkKeys& keys, const std::string& folder,
                                  const std::vector<std::string>& names, FoundChunks& found) {
  std::vector<std::string> below;
  if (!folder.empty() && std::ranges::any_of(names, MarksNode)) {
    found.obstacles.push_back(folder);
    std::erase(found.folders, folder);
    return below;
  }
  for (const std::string& name : names) {
    const bool is_folder = name.ends_with('/');
    const std::string key = folder + name;
    const std::string_view plain(key.data(), key.size() - (is_folder ? 1 : 0));
    if (keys.Parse(plain, is_folder)) {
      (is_folder ? below : found.keys).push_back(key);
    } else if (keys.Parse(plain, !is_folder)) {
      found.obstacles.push_back(key);
    }
  }
  if (folder.empty()) {
    found.folders = below;
    found.shows_node = absl::c_find_first_of(names, kNodeKeys) != names.end();
  }
  return below;
}

}  // namespace

std::vector<ChunkKeys> ChunkKeys::Of(const ZarrMetadata& metadata) {
  RankVector<Index> counts;
  for (int d = 0; d < metadata.grid.rank(); ++d) {
    const Index length = metadata.shape[d];
    counts.push_back(length == 0 ? 0 : metadata.grid[d].ChunkOf(length - 1) + 1);
  }
  std::vector<ChunkKeys> all = {{metadata.keys_start_with_c, metadata.separator, counts}};
  if (!metadata.separator_is_declared) all.push_back({false, '/', counts});
  return all;
}

absl::StatusOr<ChunkKeys> ChunkKeys::FromJson(const Json& saved) {
  ChunkKeys keys{Member(saved, "starts_with_c") == true,
                 Member(saved, "separator") == "/" ? '/' : '.'};
  if (const Json& counts = Member(saved, "counts"); !counts.is_null()) {
    IXFORM_ASSIGN_OR_RETURN(keys.counts, ParseSizes(counts, "counts"));
  }
  return keys;
}

Json ChunkKeys::ToJson() const {
  return {{"starts_with_c", starts_with_c},
          {"separator", std::string(1, separator)},
          {"counts", counts ? Json(IndexSpan(*counts)) : Json()}};
}

std::optional<RankVector<Index>> ChunkKeys::Parse(std::string_view key, bool is_folder) const {
  if (is_folder && separator != '/') return std::nullopt;
  std::vector<std::string_view> parts = absl::StrSplit(key, separator);
  const bool is_scalar = counts && counts->empty();
  if (starts_with_c || is_scalar) {
    if (parts[0] != (starts_with_c ? "c" : "0")) return std::nullopt;
    parts.erase(parts.begin());
  }
  const size_t rank = counts ? counts->size() : kMaxRank;
  if (is_folder ? parts.size() >= rank : counts && parts.size() != rank) return std::nullopt;
  RankVector<Index> position;
  for (const std::string_view part : parts) {
    Index index = 0;
    if (!absl::SimpleAtoi(part, &index) || index < 0 || absl::StrCat(index) != part)
      return std::nullopt;
    // Below "c", one past the grid is left from a larger shape. A bare number could be anything.
    if (counts && !starts_with_c && index >= (*counts)[position.size()]) return std::nullopt;
    position.push_back(index);
  }
  return position;
}

absl::StatusOr<FoundChunks> FindChunks(const ZarrPlace& place, const ChunkKeys& keys,
                                       Index most_folders) {
  FoundChunks found;
  for (std::vector<std::string> level = {""}; !level.empty();) {
    most_folders -= std::ssize(level);
    if (most_folders < 0) return TooLarge(place.Locate(), " has too many folders to list");
    std::vector<std::vector<std::string>> names(level.size());
    IXFORM_RETURN_IF_ERROR(ParallelFor(
        std::ssize(level), place.store->traits().requests_in_flight, [&](Index i) -> absl::Status {
          IXFORM_ASSIGN_OR_RETURN(names[i], place.Below(level[i]).List());
          return absl::OkStatus();
        }));
    std::vector<std::string> next;
    for (size_t i = 0; i < level.size(); ++i)
      absl::c_move(Classify(keys, level[i], names[i], found), std::back_inserter(next));
    level = std::move(next);
  }
  return found;
}

}  // namespace ixform::internal
