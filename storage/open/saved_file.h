// Finds the file from whose folder the members of a saved view are named.

#pragma once

#include <string>

#include "ixform/storage/file.h"

namespace ixform::internal {

// As File::At, but also inside an archive.
absl::StatusOr<File> FindSavedFile(const std::string& location, Context context);

// The path to which a saved view leads, if it is a link into another folder, or else nothing.
std::string TargetOfLink(const File& file);

// Whether the member with this relative name lies beside the link, as in git-annex, and not beside
// its target. It fails if the two folders have different ones.
absl::StatusOr<bool> LiesBesideLink(const std::string& link, const std::string& target,
                                    const std::string& name);

}  // namespace ixform::internal
