// Copies of short blocks, where a call to memcpy would cost more than the move.

#include <algorithm>
#include <cstring>

#include "ixform/storage/scatter/kernels.h"

namespace ixform::internal {
namespace {

// A shorter row costs more to hand to a special loop than that saves.
constexpr Index kWorthACall = 32;

// Calls loop(move), where move(to, from) copies `size` bytes.
void WithMove(Index size, auto&& loop) {
  const auto sized = [&]<Index kSize>() {
    if (size == kSize)
      return loop([](std::byte* to, const std::byte* from) { std::memcpy(to, from, kSize); });
    // Two moves that overlap cover any size up to twice theirs.
    loop([tail = size - kSize](std::byte* to, const std::byte* from) {
      std::memcpy(to, from, kSize);
      std::memcpy(to + tail, from + tail, kSize);
    });
  };
  if (size < 2) return sized.template operator()<1>();
  if (size < 4) return sized.template operator()<2>();
  if (size < 8) return sized.template operator()<4>();
  if (size < 16) return sized.template operator()<8>();
  if (size < 32) return sized.template operator()<16>();
  if (size <= 64) return sized.template operator()<32>();
  loop([size](std::byte* to, const std::byte* from) { std::memcpy(to, from, size); });
}

void Repeat(Index size, Index count, const std::byte* value, std::byte* to) {
  const Index bytes = size * count;
  if (std::all_of(value, value + size, [&](std::byte byte) { return byte == *value; })) {
    std::memset(to, static_cast<int>(*value), bytes);
    return;
  }
  // Doubles what is there, as long as that stays in the first-level cache.
  constexpr Index kCached = 8192;
  std::memcpy(to, value, size);
  for (Index done = size, pattern = size; done < bytes;) {
    const Index part = std::min(pattern, bytes - done);
    std::memcpy(to + done, to, part);
    done += part;
    if (done <= kCached) pattern = done;
  }
}

PlaneSteps Turned(PlaneSteps steps) { return {steps.column, steps.row}; }

void CopyShortRows(Index size, Index rows, Index columns, const std::byte* from,
                   PlaneSteps from_steps, std::byte* to, PlaneSteps to_steps) {
  WithMove(size, [=](auto move) {
    for (Index row = 0; row < rows; ++row) {
      const std::byte* const from_row = from + row * from_steps.row;
      std::byte* const to_row = to + row * to_steps.row;
      for (Index i = 0; i < columns; ++i)
        move(to_row + i * to_steps.column, from_row + i * from_steps.column);
    }
  });
}

constexpr Index kTileSide = 32;
constexpr Index kWidestTiled = 16;

// Asks for the start of each line of a tile, so that the waits for memory overlap.
void PrefetchTile(const std::byte* tile, Index height, Index width, PlaneSteps steps) {
  if (RunsAcrossLines(steps)) return PrefetchTile(tile, width, height, Turned(steps));
  for (Index row = 0; row < height; ++row) __builtin_prefetch(tile + row * steps.row);
}

// Each side walks a tile in its own order, and so touches each cache line once. Lines that are a
// power of two apart would evict one another.
void CopyByTiles(Index size, Index rows, Index columns, const std::byte* from,
                 PlaneSteps from_steps, std::byte* to, PlaneSteps to_steps) {
  std::byte tile[kTileSide * kTileSide * kWidestTiled];
  const PlaneSteps in_tile{kTileSide * size, size};
  for (Index row = 0; row < rows; row += kTileSide) {
    for (Index column = 0; column < columns; column += kTileSide) {
      const Index height = std::min(kTileSide, rows - row);
      const Index width = std::min(kTileSide, columns - column);
      const auto copy = [&](const std::byte* in, PlaneSteps in_steps, std::byte* out,
                            PlaneSteps out_steps) {
        if (RunsAcrossLines(in_steps) || RunsAcrossLines(out_steps))
          return CopyShortRows(size, width, height, in, Turned(in_steps), out, Turned(out_steps));
        CopyShortRows(size, height, width, in, in_steps, out, out_steps);
      };
      const std::byte* const in = from + row * from_steps.row + column * from_steps.column;
      std::byte* const out = to + row * to_steps.row + column * to_steps.column;
      PrefetchTile(in, height, width, from_steps);
      PrefetchTile(out, height, width, to_steps);
      copy(in, from_steps, tile, in_tile);
      copy(tile, in_tile, out, to_steps);
    }
  }
}

}  // namespace

void CopyPlane(Index size, Index rows, Index columns, const std::byte* from, PlaneSteps from_steps,
               std::byte* to, PlaneSteps to_steps) {
  constexpr Index kFewestTiled = 8;
  if (size <= kWidestTiled && std::min(rows, columns) >= kFewestTiled &&
      (RunsAcrossLines(from_steps) || RunsAcrossLines(to_steps))) {
    return CopyByTiles(size, rows, columns, from, from_steps, to, to_steps);
  }
  // A few columns, as the samples of pixels are, go down a strip that stays in the first cache.
  constexpr Index kFewColumns = 4;
  constexpr Index kStripRows = 64;
  if (columns <= kFewColumns && size <= kWidestTiled) {
    for (Index row = 0; row < rows; row += kStripRows) {
      CopyShortRows(size, columns, std::min(kStripRows, rows - row), from + row * from_steps.row,
                    Turned(from_steps), to + row * to_steps.row, Turned(to_steps));
    }
    return;
  }
  if (columns < kWorthACall)
    return CopyShortRows(size, rows, columns, from, from_steps, to, to_steps);
  for (Index row = 0; row < rows; ++row) {
    CopyStrided(size, columns, from + row * from_steps.row, from_steps.column,
                to + row * to_steps.row, to_steps.column);
  }
}

void CopyStrided(Index size, Index count, const std::byte* from, Index from_step, std::byte* to,
                 Index to_step) {
  if (to_step == size && from_step == size) {
    std::memcpy(to, from, size * count);
    return;
  }
  Index done = 0;
  if (to_step == size && count >= kWorthACall) {
    if (from_step == 0) return Repeat(size, count, from, to);
    if (from_step % size == 0) done = PackEveryNth(size, count, from_step / size, from, to);
  }
  WithMove(size, [=](auto move) {
    // The processor does not fetch far enough ahead for long steps.
    constexpr Index kAhead = 24;
    constexpr Index kLongStep = 128;
    const Index fetched = std::max(to_step, from_step) >= kLongStep ? count - kAhead : 0;
    Index i = done;
    for (; i < fetched; ++i) {
      __builtin_prefetch(from + (i + kAhead) * from_step);
      __builtin_prefetch(to + (i + kAhead) * to_step, /*rw=*/1);
      move(to + i * to_step, from + i * from_step);
    }
    for (; i < count; ++i) move(to + i * to_step, from + i * from_step);
  });
}

void CopyIndexed(Index size, Index count, const std::byte* from, const Index* from_offsets,
                 std::byte* to, const Index* to_offsets) {
  WithMove(size, [=](auto move) {
    // Many virtual machines make a load wait until the addresses of all earlier stores are known.
    constexpr Index kBatch = 8;
    Index i = 0;
    for (; i + kBatch <= count; i += kBatch) {
      Index places[kBatch];
      std::copy_n(to_offsets + i, kBatch, places);
#pragma GCC unroll 8
      for (Index j = 0; j < kBatch; ++j) move(to + places[j], from + from_offsets[i + j]);
    }
    for (; i < count; ++i) move(to + to_offsets[i], from + from_offsets[i]);
  });
}

}  // namespace ixform::internal
