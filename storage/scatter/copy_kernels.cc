// Copies of short blocks, where a call to memcpy would cost more than the move.

#include <algorithm>
#include <cstring>

#include "ixform/storage/scatter/kernels.h"

namespace ixform::internal {
namespace {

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

}  // namespace

void CopyStrided(Index size, Index count, const std::byte* from, Index from_step, std::byte* to,
                 Index to_step) {
  constexpr Index kWorthACall = 32;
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
