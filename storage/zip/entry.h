// One file in a zip archive, as a handle.

#pragma once

#include <memory>

#include "ixform/storage/zip/directory.h"

namespace ixform::internal {

// Reads the entry's local header and, in the same round trip, what `first_read` needs.
//
// A compressed entry has no random access, so one that is read in parts is inflated whole. The
// latest are kept under the archive's `identity`, unless that is empty.
absl::StatusOr<std::unique_ptr<Handle>> OpenZipEntry(std::shared_ptr<const Handle> archive,
                                                     const ZipEntry& entry, ByteRange first_read,
                                                     std::string_view identity = "");
void ForgetInflated(std::string_view identity);

std::string VersionOfEntry(std::string_view version_of_archive, const ZipEntry& entry);

}  // namespace ixform::internal
