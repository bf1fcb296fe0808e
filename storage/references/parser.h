// Kerchunk's JSON, versions 0 and 1. It does no I/O.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/bytes.h"

namespace ixform::internal {

inline constexpr Index kMaxReferenceBytes = Index{512} << 20;
inline constexpr Index kMaxGeneratedReferences = Index{1} << 22;

struct Reference {
  size_t target;                   // In ReferenceSet::targets.
  std::optional<ByteRange> range;  // None for all of it.
};

struct ReferenceSet {
  std::vector<std::string> targets;  // Paths and URLs, as the file spells them.

  // An object's own bytes, or where they are.
  std::map<std::string, std::variant<std::string, Reference>, std::less<>> objects;

  Index text_bytes = 0;  // Of the keys, targets and objects.
};

// Of Jinja it takes only {{name}}.
absl::StatusOr<ReferenceSet> ParseReferences(std::string_view text);

}  // namespace ixform::internal
