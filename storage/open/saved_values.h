// How a saved view spells descriptions, transforms and arrays. Stored files depend on these forms.
// The functions that read may throw, as nlohmann_json does.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/node.h"

namespace ixform::internal {

// Without what belongs to one file or one opening: the location, the version, and the access.
Json SpellDescription(const SourceInfo& info);
absl::StatusOr<SourceInfo> ReadDescription(const Json& spelt);

Json SpellAttributes(const Attributes& attributes);
absl::StatusOr<Attributes> ReadAttributes(const Json& spelt);

// ndsel's canonical body, except that "index_runs" stands for an "index_array" that it shortens.
absl::StatusOr<Json> SpellTransform(const IndexTransform& transform);
absl::StatusOr<IndexTransform> ReadTransform(Json spelt);

absl::StatusOr<Json> SpellArray(const View& view);
absl::StatusOr<View> ReadArray(const Json& spelt);

// Strict JSON, in which {"$number": "NaN"} is a number that is not finite, and {"$bytes": base64}
// is text that is not UTF-8. An object that looks like these is wrapped as {"$object": ...}.
std::string DumpStrictJson(Json value);
absl::StatusOr<Json> ParseStrictJson(std::string_view text, Index most_bytes);

// These refuse the fractions and the large numbers that nlohmann_json would cut down.
absl::StatusOr<Index> ReadIndex(const Json& spelt);
absl::StatusOr<std::vector<Index>> ReadIndices(const Json& spelt);

}  // namespace ixform::internal
