// The limits on stored data that docs/formats.md states. Each is checked before the allocation.

#pragma once

#include "ixform/transform/index.h"

namespace ixform::internal {

inline constexpr Index kMaxMetadataBytes = Index{64} << 20;
inline constexpr int kMaxMetadataDepth = 128;
inline constexpr Index kMaxChunkBytes = Index{4} << 30;
inline constexpr Index kMaxShardIndexBytes = Index{256} << 20;
inline constexpr Index kMaxItemBytes = Index{64} << 20;
inline constexpr size_t kMaxCodecs = 32;

// No codec makes `size` bytes longer than this, even with generous headers.
constexpr Index MaxEncodedBytes(Index size) { return 2 * size + (Index{1} << 20); }

}  // namespace ixform::internal
