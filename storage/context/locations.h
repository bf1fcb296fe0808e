// Paths and URLs, and the stores that they name.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ixform/storage/context.h"

namespace ixform::internal {

// Empty for a path.
std::string SchemeOf(std::string_view location);

// The path in a location that is a path or a file:// URL.
std::string_view PathOf(std::string_view location);

// The store at a URL or path.
absl::StatusOr<std::shared_ptr<Store>> OpenStore(std::string_view location, const Context& context,
                                                 bool sync);

}  // namespace ixform::internal
