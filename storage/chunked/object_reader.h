// Reads from one stored object, which holds a chunk or a shard, all from one version of it.

#pragma once

#include "ixform/storage/chunked/read_state.h"

namespace ixform::internal {

// The transfers count from the object's first index. `progress`, which may be empty, hears once of
// each, when all of it is in place. Errors name the object.
absl::Status ReadObject(const ReadState& state, IndexSpan object,
                        absl::Span<const Transfer> transfers,
                        const ChunkedSource::Progress& progress);

// Has the system start on a small file that ReadObject will want, so that one wait serves several.
void AnnounceObject(const ReadState& state, IndexSpan object);

}  // namespace ixform::internal
