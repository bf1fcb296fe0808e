// Which local paths a link or a file may lead to.

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ixform/storage/store.h"

namespace ixform::internal {

// Absolute, with no link in it and no slash at its end. It need not exist.
absl::StatusOr<std::string> ResolvePath(std::string_view path);

// Those of the places that are paths or file URLs, resolved.
absl::StatusOr<std::vector<std::string>> TrustedFolders(const std::vector<std::string>& places);

// Both are resolved.
bool IsInside(const std::string& path, const std::string& folder);

// The refusal of `what`, such as "the link a", which leads to `place` and so out of `home`.
absl::Status Untrusted(std::string_view what, std::string_view home, std::string_view place);

// The store of a file's folder, in which that file may be a link to anywhere.
absl::StatusOr<std::shared_ptr<Store>> OpenFolderOf(std::string_view directory, std::string name,
                                                    const std::vector<std::string>& trusted);

}  // namespace ixform::internal
