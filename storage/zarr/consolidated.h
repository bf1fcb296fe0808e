// Consolidated metadata: a group's copy of the metadata of everything below it. v3 keeps it in the
// group's zarr.json, by path, and v2 in .zmetadata, by key.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/zarr/zarr.h"

namespace ixform::internal {

absl::Status ConsolidateZarr(const ZarrPlace& group, int version);

enum class Scope : std::uint8_t {
  kNode,
  kTree,
  kAbsent,  // The node's entries are removed, whatever is stored.
};

// Brings the entries for a node, or for all below it too, up to date in each group above it that
// has consolidated metadata. The groups may lie above the store's root.
absl::Status RefreshConsolidated(const ZarrPlace& place, Scope scope, const Context& context);

// The same for several nodes of a group, in one step, and in the group's own too. The paths end
// with a slash. Withdraw the arrays that are to be replaced while consolidation is deferred.
absl::Status RefreshMembers(const ZarrPlace& group, const std::vector<std::string>& paths,
                            const Context& context, Scope scope = Scope::kNode);

// Moves to the folder above, if there is one, and returns the name of the one that was left.
std::optional<std::string> Ascend(ZarrPlace& place, const Context& context);

}  // namespace ixform::internal
