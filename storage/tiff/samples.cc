#include "ixform/storage/tiff/samples.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

constexpr Index kNoPredictor = 1;
constexpr Index kDifferences = 2;
constexpr Index kByteDifferences = 3;

template <typename T>
void Put(T value, std::byte* to) {
  std::memcpy(to, &value, sizeof value);
}

// With a count of samples that the compiler knows, the sums stay in registers.
template <typename T, int kSamples>
void AddUpPixels(Index count, std::byte* row) {
  T sums[kSamples] = {};
  for (const std::byte* end = row + count * sizeof(T); row != end;) {
#pragma GCC unroll 4
    for (T& sum : sums) {
      sum += Load<T>(row);
      Put(sum, row);
      row += sizeof(T);
    }
  }
}

// Each sample of a row was stored as its difference from that of the pixel before.
template <typename T>
void AddUp(Index count, Index samples, std::byte* row) {
  if (samples == 1) return AddUpPixels<T, 1>(count, row);
  if (samples == 3) return AddUpPixels<T, 3>(count, row);
  if (samples == 4) return AddUpPixels<T, 4>(count, row);
  for (Index i = samples; i < count; ++i) {
    std::byte* at = row + i * sizeof(T);
    Put<T>(Load<T>(at) + Load<T>(at - samples * sizeof(T)), at);
  }
}

// The most significant bit comes first, in files of either byte order.
template <typename T>
void UnpackBits(const Layout& layout, Index count, const std::byte* from, std::byte* to) {
  const auto bits = static_cast<int>(layout.bits);
  const uint64_t sign = layout.sample_format == kSignedSamples ? uint64_t{1} << (bits - 1) : 0;
  Index i = 0;
  if (bits == 1 && sign == 0 && sizeof(T) == 1) {
    // The product has eight copies of the byte, each with another of its bits at the top of a byte.
    for (; i + 8 <= count; i += 8)
      Put(static_cast<uint8_t>(*from++) * 0x8040201008040201U >> 7 & 0x0101010101010101U, to + i);
  }
  uint64_t window = 0;
  int held = 0;
  for (; i < count; ++i) {
    for (; held < bits; held += 8) window = window << 8 | static_cast<uint8_t>(*from++);
    held -= bits;
    const uint64_t value = window >> held & ((uint64_t{1} << bits) - 1);
    Put(static_cast<T>((value ^ sign) - sign), to + i * sizeof(T));
  }
}

// A sign, 7 bits of exponent and 16 of fraction, as in Adobe's Technical Note 3.
float LoadFloat24(const std::byte* from, bool big_endian) {
  const int high = static_cast<uint8_t>(from[big_endian ? 0 : 2]);
  const int fraction =
      static_cast<uint8_t>(from[1]) << 8 | static_cast<uint8_t>(from[big_endian ? 2 : 0]);
  const int exponent = high & 0x7f;
  float size = fraction == 0 ? INFINITY : NAN;
  if (exponent == 0) {
    size = std::ldexp(static_cast<float>(fraction), -62 - 16);
  } else if (exponent != 0x7f) {
    size = std::ldexp(static_cast<float>(fraction | 1 << 16), exponent - 63 - 16);
  }
  return high > 0x7f ? -size : size;
}

template <typename Stored, typename Real>
void WidenComplex(bool big_endian, Index count, const std::byte* from, std::byte* to) {
  for (Index i = 0; i < 2 * count; ++i) {
    std::byte part[sizeof(Stored)];
    std::copy_n(from + i * sizeof part, sizeof part, part);
    if (big_endian) std::ranges::reverse(part);
    Put<Real>(Load<Stored>(part), to + i * sizeof(Real));
  }
}

void WidenRow(const Layout& layout, Index item_size, Index count, const std::byte* from,
              std::byte* to) {
  if (layout.sample_format == kRealSamples) {
    for (Index i = 0; i < count; ++i) Put(LoadFloat24(from + 3 * i, layout.big_endian), to + 4 * i);
  } else if (layout.sample_format != kComplexIntegerSamples) {
    WithUnsigned(item_size, [&]<typename T>(T) { UnpackBits<T>(layout, count, from, to); });
  } else if (layout.bits == 32) {
    WidenComplex<int16_t, float>(layout.big_endian, count, from, to);
  } else {
    WidenComplex<int32_t, double>(layout.big_endian, count, from, to);
  }
}

}  // namespace

absl::Status CheckSamples(const Layout& layout, const DataType& dtype) {
  if (layout.is_subsampled) return Unsupported("subsampled YCbCr is supported only inside JPEG");
  const bool is_whole = layout.bits == 8 * dtype.item_size() && dtype.item_size() <= 8;
  if (layout.predictor <= kNoPredictor ||
      (is_whole && (layout.predictor == kDifferences || layout.predictor == kByteDifferences))) {
    return absl::OkStatus();
  }
  return Unsupported("predictor ", layout.predictor, " is not supported for samples of ",
                     layout.bits, " bits");
}

bool RestoresInPlace(const Layout& layout, const DataType& dtype) {
  return layout.bits == 8 * dtype.item_size();
}

void RestoreSamples(const Layout& layout, const DataType& dtype, Index rows,
                    const std::byte* packed, std::byte* elements) {
  const Index samples = layout.chunk[kInterleaved];
  const Index count = layout.chunk[kColumn] * samples;
  const Index item_size = dtype.item_size();
  const Index row_bytes = count * item_size;
  if (!RestoresInPlace(layout, dtype)) {
    for (Index y = 0; y < rows; ++y)
      WidenRow(layout, item_size, count, packed + y * layout.RowBytes(), elements + y * row_bytes);
    return;
  }
  if (packed != elements) std::copy_n(packed, rows * row_bytes, elements);
  if (layout.predictor == kByteDifferences) {
    // A row holds the highest byte of every sample, then the next, and so on.
    const Buffer planes(row_bytes);
    for (std::byte* row = elements; row != elements + rows * row_bytes; row += row_bytes) {
      std::copy_n(row, row_bytes, planes.data());
      AddUp<uint8_t>(row_bytes, samples, planes.data());
      Unshuffle(item_size, count, planes.data(), row);
      SwapBytes(static_cast<int>(item_size), row, row_bytes);
    }
    return;
  }
  if (layout.big_endian) SwapBytes(SwapUnit(dtype), elements, rows * row_bytes);
  if (layout.predictor != kDifferences) return;
  WithUnsigned(item_size, [&]<typename T>(T) {
    for (Index y = 0; y < rows; ++y) AddUp<T>(count, samples, elements + y * row_bytes);
  });
}

}  // namespace ixform::internal::tiff
