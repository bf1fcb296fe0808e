// Serves sinks from a source that can only read into memory, as a user's does.

#pragma once

#include "ixform/storage/source.h"

namespace ixform::internal {

// Reads a few chunks at a time, each once.
absl::Status ReadStaged(const Source& source, absl::Span<const Transfer> transfers);

}  // namespace ixform::internal
