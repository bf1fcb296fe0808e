// Highway compiles this file once for each instruction set.

#include <algorithm>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "ixform/storage/scatter/kernels.h"

// These add build time, and nothing that the loops below use.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ixform/storage/scatter/vector_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ixform::internal::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Bytes = hn::ScalableTag<uint8_t>;

// Memory is always reached as bytes, since elements need not be aligned.
template <typename T>
auto LoadAs(const std::byte* from) {
  return hn::BitCast(hn::ScalableTag<T>(),
                     hn::LoadU(Bytes(), reinterpret_cast<const uint8_t*>(from)));
}
template <typename V>
void StoreBytes(V values, std::byte* to) {
  hn::StoreU(hn::BitCast(Bytes(), values), Bytes(), reinterpret_cast<uint8_t*>(to));
}
Index VectorBytes() { return static_cast<Index>(hn::Lanes(Bytes())); }

// One vector of the elements 0, kEvery, 2 * kEvery, ... from kEvery vectors.
template <typename T, int kEvery>
auto LoadEvery(const std::byte* from) {
  if constexpr (kEvery == 1) {
    return LoadAs<T>(from);
  } else {
    return hn::ConcatEven(hn::ScalableTag<T>(),
                          LoadEvery<T, kEvery / 2>(from + kEvery / 2 * VectorBytes()),
                          LoadEvery<T, kEvery / 2>(from));
  }
}

template <typename T>
Index Pack(Index count, Index every, const std::byte* from, std::byte* to) {
  constexpr Index kSize = sizeof(T);
  const Index lanes = VectorBytes() / kSize;
  Index i = 0;
  // The last element is left, since the gap after it may not be readable.
  for (; i + lanes < count && (every == 2 || every == 4 || every == -1); i += lanes) {
    if (every == 2) StoreBytes(LoadEvery<T, 2>(from + 2 * i * kSize), to + i * kSize);
    if (every == 4) StoreBytes(LoadEvery<T, 4>(from + 4 * i * kSize), to + i * kSize);
    if (every == -1) {
      StoreBytes(hn::Reverse(hn::ScalableTag<T>(), LoadAs<T>(from - (i + lanes - 1) * kSize)),
                 to + i * kSize);
    }
  }
  return i;
}

template <typename T>
Index Swap(std::byte* data, Index bytes) {
  Index i = 0;
  for (; i + VectorBytes() <= bytes; i += VectorBytes())
    StoreBytes(hn::ReverseLaneBytes(LoadAs<T>(data + i)), data + i);
  return i;
}

}  // namespace

Index PackVectors(Index size, Index count, Index every, const std::byte* from, std::byte* to) {
  if (size == 1) return Pack<uint8_t>(count, every, from, to);
  if (size == 2) return Pack<uint16_t>(count, every, from, to);
  if (size == 4) return Pack<uint32_t>(count, every, from, to);
  return size == 8 ? Pack<uint64_t>(count, every, from, to) : 0;
}

Index SwapVectors(int unit, std::byte* data, Index bytes) {
  return unit == 2   ? Swap<uint16_t>(data, bytes)
         : unit == 4 ? Swap<uint32_t>(data, bytes)
                     : Swap<uint64_t>(data, bytes);
}

// There is at least one vector of items. The last vector may overlap the one before.
template <int kItemSize, typename Tag>
void Interleave(Tag bytes, const std::byte* const* planes, Index first, Index count,
                std::byte* to) {
  const auto lanes = static_cast<Index>(hn::Lanes(bytes));
  const uint8_t* in[kItemSize];
  for (int i = 0; i < kItemSize; ++i) in[i] = reinterpret_cast<const uint8_t*>(planes[i]) + first;
  for (Index next = 0; next < count; next += lanes) {
    const Index i = std::min(next, count - lanes);
    auto* out = reinterpret_cast<uint8_t*>(to + i * kItemSize);
    if constexpr (kItemSize == 2) {
      hn::StoreInterleaved2(hn::LoadU(bytes, in[0] + i), hn::LoadU(bytes, in[1] + i), bytes, out);
    } else if constexpr (kItemSize == 4) {
      hn::StoreInterleaved4(hn::LoadU(bytes, in[0] + i), hn::LoadU(bytes, in[1] + i),
                            hn::LoadU(bytes, in[2] + i), hn::LoadU(bytes, in[3] + i), bytes, out);
    } else {
      // Each half of the items is put together first, then the halves are interleaved.
      const hn::Repartition<uint32_t, Tag> words;
      HWY_ALIGN uint8_t halves[2][4 * hn::MaxLanes(Tag())];
      for (Index half = 0; half < 2; ++half) {
        const uint8_t* const* four = in + 4 * half;
        hn::StoreInterleaved4(hn::LoadU(bytes, four[0] + i), hn::LoadU(bytes, four[1] + i),
                              hn::LoadU(bytes, four[2] + i), hn::LoadU(bytes, four[3] + i), bytes,
                              halves[half]);
      }
      for (Index at = 0; at < 4 * lanes; at += lanes, out += 2 * lanes) {
        const auto low = hn::BitCast(words, hn::Load(bytes, halves[0] + at));
        const auto high = hn::BitCast(words, hn::Load(bytes, halves[1] + at));
        hn::StoreU(hn::BitCast(bytes, hn::InterleaveWholeLower(words, low, high)), bytes, out);
        hn::StoreU(hn::BitCast(bytes, hn::InterleaveWholeUpper(words, low, high)), bytes,
                   out + lanes);
      }
    }
  }
}

template <int kItemSize>
bool InterleaveIfEnough(const std::byte* const* planes, Index first, Index count, std::byte* to) {
  constexpr Index kFewest = 16;
  if (count < kFewest) return false;
  // NOLINTNEXTLINE(bugprone-branch-clone): they are alike only where a vector has 16 bytes.
  if (count >= VectorBytes()) {
    Interleave<kItemSize>(Bytes(), planes, first, count, to);
  } else {
    Interleave<kItemSize>(hn::CappedTag<uint8_t, kFewest>(), planes, first, count, to);
  }
  return true;
}

bool UnshuffleVectors(Index item_size, const std::byte* const* planes, Index first, Index count,
                      std::byte* to) {
  if (item_size == 2) return InterleaveIfEnough<2>(planes, first, count, to);
  if (item_size == 4) return InterleaveIfEnough<4>(planes, first, count, to);
  return item_size == 8 && InterleaveIfEnough<8>(planes, first, count, to);
}

}  // namespace ixform::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ixform::internal {

HWY_EXPORT(PackVectors);
HWY_EXPORT(SwapVectors);
HWY_EXPORT(UnshuffleVectors);

Index PackEveryNth(Index size, Index count, Index every, const std::byte* from, std::byte* to) {
  return HWY_DYNAMIC_DISPATCH(PackVectors)(size, count, every, from, to);
}

void SwapBytes(int unit, std::byte* data, Index bytes) {
  if (unit == 1) return;
  for (Index i = HWY_DYNAMIC_DISPATCH(SwapVectors)(unit, data, bytes); i + unit <= bytes;
       i += unit) {
    std::reverse(data + i, data + i + unit);
  }
}

void Shuffle(Index item_size, Index count, const std::byte* from, std::byte* to) {
  for (Index byte = 0; byte < item_size; ++byte)
    CopyStrided(1, count, from + byte, item_size, to + byte * count, 1);
}

void Unshuffle(Index item_size, Index count, const std::byte* from, std::byte* to) {
  absl::InlinedVector<const std::byte*, 8> planes(item_size);
  for (Index byte = 0; byte < item_size; ++byte) planes[byte] = from + byte * count;
  UnshufflePlanes(planes, 0, count, to);
}

void UnshufflePlanes(absl::Span<const std::byte* const> planes, Index first, Index count,
                     std::byte* to) {
  const Index item_size = std::ssize(planes);
  if (HWY_DYNAMIC_DISPATCH(UnshuffleVectors)(item_size, planes.data(), first, count, to)) return;
  for (Index byte = 0; byte < item_size; ++byte)
    CopyStrided(1, count, planes[byte] + first, 1, to + byte, item_size);
}

}  // namespace ixform::internal
#endif
