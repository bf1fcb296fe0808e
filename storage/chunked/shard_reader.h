// Reads the chunks of a shard, with few requests and all of them in flight together.

#pragma once

#include <optional>
#include <string>

#include "ixform/storage/chunked/chunk_reader.h"

namespace ixform::internal {

// Where a shard's index lies, by a negative offset if at the end. Nothing if the whole shard must
// be decoded to reach it.
std::optional<ByteRange> IndexRange(const ChunkFormat& format);

// The transfers count from the shard's first index. `progress`, which may be empty, hears only of
// elements that were fetched, since those prove the shard's version.
absl::Status ReadShard(const ReadState& state, const ChunkFormat& format, const Stored& stored,
                       absl::Span<const Transfer> transfers, const std::string& cache_key,
                       const ChunkedSource::Progress& progress);

}  // namespace ixform::internal
