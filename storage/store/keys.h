// The keys of a store, and where they lead.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ixform/storage/store.h"

namespace ixform::internal {

// Refuses a key that could lead outside a store's root.
absl::Status CheckKey(std::string_view key);

// A location or identity with a key added.
std::string JoinKey(std::string_view root, std::string_view key);

// Where `key` is, for messages.
std::string Locate(const Store& store, std::string_view key);

// The same for what is inside a file. `path` is empty or starts with a slash.
std::string LocateInside(std::string_view location, std::string_view path);

// The name directly below `folder` on the way to `key`, which starts with it.
inline std::string_view ChildOf(std::string_view folder, std::string_view key) {
  const size_t slash = key.find('/', folder.size());
  return key.substr(folder.size(),
                    slash == std::string_view::npos ? slash : slash + 1 - folder.size());
}

// Store::List for a map whose keys are sorted.
std::vector<std::string> ListSorted(const auto& objects, std::string_view folder) {
  std::vector<std::string> names;
  for (auto at = objects.lower_bound(folder); at != objects.end() && at->first.starts_with(folder);
       ++at) {
    const std::string_view name = ChildOf(folder, at->first);
    if (names.empty() || names.back() != name) names.emplace_back(name);
  }
  return names;
}

}  // namespace ixform::internal
