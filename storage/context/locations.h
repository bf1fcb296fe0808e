// The stores that paths and URLs name.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ixform/storage/context.h"
#include "ixform/storage/store/location.h"

namespace ixform::internal {

// The store at a URL or path.
absl::StatusOr<std::shared_ptr<Store>> OpenStore(std::string_view location, const Context& context,
                                                 bool sync);

// The store at a URL that a file on another origin names. It is not sent the user's headers.
absl::StatusOr<std::shared_ptr<Store>> OpenForeignStore(std::string_view url,
                                                        const Context& context);

// The name under which a context holds the opener for that. No URL has it as its scheme.
std::string ForeignScheme(std::string_view scheme);

}  // namespace ixform::internal
