// Consolidated metadata: a group's copy of the metadata of everything below it. v3 keeps it in the
// group's zarr.json, by path, and v2 in .zmetadata, by key.

#pragma once

#include <cstdint>

#include "ixform/storage/zarr/zarr.h"

namespace ixform::internal {

absl::Status ConsolidateZarr(const ZarrPlace& group, int version);

enum class Scope : std::uint8_t { kNode, kTree };

// Brings the entries for a node, or for all below it too, up to date in each group above it that
// has consolidated metadata. The groups may lie above the store's root.
absl::Status RefreshConsolidated(const ZarrPlace& place, Scope scope, const Context& context);

}  // namespace ixform::internal
