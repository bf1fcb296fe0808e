// Zarr v2 and v3 arrays and groups in a store.

#pragma once

#include <string_view>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/create_options.h"
#include "ixform/storage/node.h"
#include "ixform/storage/zarr/place.h"

namespace ixform::internal {

// A folder that has one of these is an array or a group.
inline constexpr std::string_view kNodeKeys[] = {"zarr.json", ".zarray", ".zgroup"};

// Deeper than any dataset: a link has made a loop.
inline constexpr int kMaxGroupDepth = 64;

// An array's metadata as it is stored. In v3 the attributes are inside `array`.
struct ZarrDocuments {
  int version = 3;
  Json array;
  Json attributes;
  DocumentVersion array_version;
  DocumentVersion attributes_version;

  std::string_view key() const { return version == 3 ? "zarr.json" : ".zarray"; }
};

absl::StatusOr<Node> OpenZarr(const ZarrPlace& place, const Context& context,
                              const OpenOptions& options);

// The arrays and groups directly below, as the store lists them.
absl::StatusOr<std::vector<std::string>> ListZarrMembers(const ZarrPlace& place);

}  // namespace ixform::internal
