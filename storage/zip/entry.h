// One file in a zip archive, as a handle.

#pragma once

#include <memory>

#include "ixform/storage/zip/directory.h"

namespace ixform::internal {

// Reads the entry's local header and, in the same round trip, what `first_read` needs.
absl::StatusOr<std::unique_ptr<Handle>> OpenZipEntry(std::shared_ptr<const Handle> archive,
                                                     const ZipEntry& entry, ByteRange first_read);

}  // namespace ixform::internal
