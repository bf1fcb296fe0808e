// The loops that move bytes. The vector ones choose their instructions at run time.

#pragma once

#include <cstddef>
#include <cstdlib>

#include "absl/types/span.h"
#include "ixform/transform/index.h"

namespace ixform::internal {

// Copies `count` blocks of `size` bytes, in order. Steps are in bytes, and may be 0 or negative.
void CopyStrided(Index size, Index count, const std::byte* from, Index from_step, std::byte* to,
                 Index to_step);

// The bytes from a block to the next in its row, and to the one in the next row.
struct PlaneSteps {
  Index row;
  Index column;
};

// The same for `rows` of `columns` blocks. Of several for one place, the last still wins.
void CopyPlane(Index size, Index rows, Index columns, const std::byte* from, PlaneSteps from_steps,
               std::byte* to, PlaneSteps to_steps);

// Whether a row has each block in a cache line of its own, which the following rows share.
inline bool RunsAcrossLines(PlaneSteps steps) {
  return std::abs(steps.column) >= 256 && steps.row != 0 && std::abs(steps.row) <= 16;
}

// Copies `count` blocks of `size` bytes, in order, between the given offsets.
void CopyIndexed(Index size, Index count, const std::byte* from, const Index* from_offsets,
                 std::byte* to, const Index* to_offsets);

// Copies every `every`-th block to consecutive places, and returns how many of `count` it did.
// That is 0 for sizes and steps that have no vector form.
Index PackEveryNth(Index size, Index count, Index every, const std::byte* from, std::byte* to);

// Reverses each `unit` bytes in place. `unit` is 1, 2, 4 or 8.
void SwapBytes(int unit, std::byte* data, Index bytes);

// Shuffling puts byte 0 of every item first, then byte 1, and so on.
void Shuffle(Index item_size, Index count, const std::byte* from, std::byte* to);
void Unshuffle(Index item_size, Index count, const std::byte* from, std::byte* to);

// Unshuffles `count` items, from item `first` on. Plane i has byte i of every item.
void UnshufflePlanes(absl::Span<const std::byte* const> planes, Index first, Index count,
                     std::byte* to);

}  // namespace ixform::internal
