// Shorthands for storing and finding whole objects.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ixform/storage/store.h"

namespace ixform::internal {

// Replaces an object, or with no value deletes it.
absl::Status Put(Store& store, std::string_view key, const std::optional<std::string>& value);

// Every key below `folder`, relative to it.
absl::StatusOr<std::vector<std::string>> ListRecursively(const Store& store,
                                                         const std::string& folder);

}  // namespace ixform::internal
