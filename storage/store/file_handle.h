// A local file as a handle.

#pragma once

#include <memory>
#include <string>

#include "ixform/storage/store.h"

namespace ixform::internal {

// Takes over an open descriptor, which must be of a regular file.
absl::StatusOr<std::unique_ptr<Handle>> AdoptFile(int descriptor);
absl::StatusOr<std::unique_ptr<Handle>> OpenFile(const std::string& path);

}  // namespace ixform::internal
