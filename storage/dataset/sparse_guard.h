// Codes and column indices stand for names that were read earlier. A file that is written again may
// have those in another order, with every shape and type as before.

#pragma once

#include <string>
#include <string_view>

#include "ixform/storage/node.h"

namespace ixform::internal::csr {

// The list that is stored at `path` in a group, as it was read.
struct ReadNames {
  Group group;
  std::string path;
  Array values;
  std::string version;  // Of its array.
};

// `view`, whose reads fail once the names are others. They are read again only for a new version.
absl::StatusOr<View> Guard(const View& view, const ReadNames& names);

absl::StatusOr<View> RemakeGuard(const Recipe& recipe);
inline constexpr std::string_view kGuardKind = "same_names";

}  // namespace ixform::internal::csr
