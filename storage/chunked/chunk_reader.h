// Reads as little of one chunk as its format allows, into the result where the layout lets it.

#pragma once

#include <optional>
#include <string>

#include "ixform/storage/chunked/read_state.h"

namespace ixform::internal {

class RemoteObject;

// The stored bytes of a chunk or shard.
struct Stored {
  const Handle& handle;

  // If reading the handle takes requests: the object that it is a range of, and where that starts.
  const RemoteObject* remote = nullptr;
  Index offset = 0;
};

// In all of these, the transfers count from the chunk's first index.

// False if the cache lacks the chunk.
bool ReadCached(const ReadState& state, IndexSpan shape, absl::Span<const Transfer> transfers,
                const std::string& cache_key);

absl::Status ReadAbsent(const ReadState& state, absl::Span<const Transfer> transfers,
                        std::string_view fill);

absl::Status ReadChunk(const ReadState& state, const ChunkFormat& format, const Stored& stored,
                       absl::Span<const Transfer> transfers, const std::string& cache_key);

// For a chunk in a remote store, of `stored_size` bytes if that is known: the first range to fetch
// if it pays to fetch only parts, or else nothing.
std::optional<ByteRange> FirstPartToFetch(const ReadState& state, const ChunkFormat& format,
                                          absl::Span<const Transfer> transfers,
                                          std::optional<Index> stored_size);

}  // namespace ixform::internal
