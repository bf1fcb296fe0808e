// TIFF's LZW. Each string of the table is a stretch of what has been decoded, so a code is one
// copy.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "ixform/storage/tiff/decoders.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

constexpr size_t kClear = 256;
constexpr size_t kFirstFree = 258;  // The code before it ends the data.
constexpr size_t kTableSize = 4096;
constexpr size_t kStep = 8;  // A copy moves this many bytes at a time, and may pass its end.

constexpr auto kEveryByte = [] {
  std::array<std::byte, 256 + kStep> bytes{};
  for (size_t i = 0; i < 256; ++i) bytes[i] = static_cast<std::byte>(i);
  return bytes;
}();

// The highest bit comes first. The code must lie inside the data.
size_t CodeAt(Bytes data, size_t bit, size_t width) {
  uint32_t word = 0;
  if (bit / 8 + sizeof word <= data.size()) [[likely]] {
    std::memcpy(&word, data.data() + bit / 8, sizeof word);
  } else {
    std::memcpy(&word, data.data() + bit / 8, data.size() - bit / 8);
  }
  return __builtin_bswap32(word) << bit % 8 >> (32 - width);
}

// The output has at most 4 GiB, as any chunk.
absl::StatusOr<Index> DecodeLzw(Bytes encoded, MutableBytes decoded) {
  // Small, so that the table stays in the first-level cache.
  struct String {
    uint32_t start;
    uint32_t size;
  };
  std::array<String, kTableSize + 1> table;  // The last takes what a full table has no room for.
  for (uint32_t i = 0; i < kClear; ++i) table[i] = {i, 1};
  const std::byte* const bases[] = {kEveryByte.data(), decoded.data()};
  size_t made = 0;
  size_t next = kFirstFree;
  size_t bit = 0;
  while (made < decoded.size()) {
    // The width holds until the table has doubled, which a full one never does.
    const size_t width = std::min<size_t>(std::bit_width(next), 12);
    const size_t most = next < kTableSize ? (size_t{1} << width) - next : 1;
    const size_t count = std::min(most, (8 * encoded.size() - bit) / width);
    if (count == 0) break;
    for (const size_t last = next + count; next < last;) {
      const size_t code = CodeAt(encoded, bit, width);
      bit += width;
      if (code - kClear < kFirstFree - kClear) [[unlikely]] {
        if (code != kClear) return made;
        next = kFirstFree;
        break;
      }
      if (code >= next) return DataLoss("the data is damaged: it uses a code that is not defined");
      const std::byte* const from = bases[code >= kClear] + table[code].start;
      std::byte* const to = decoded.data() + made;
      size_t size = table[code].size;
      // The newest string ends with the first byte that is written now.
      if (code + 1 == next || made + size + kStep > decoded.size()) [[unlikely]] {
        size = std::min(size, decoded.size() - made);
        std::memcpy(to, from, size - 1);
        to[size - 1] = from[size - 1];
        if (made + size == decoded.size()) return std::ssize(decoded);
      } else {
        std::memmove(to, from, kStep);
        for (size_t i = kStep; i < size; i += kStep) std::memmove(to + i, from + i, kStep);
      }
      table[next++] = {static_cast<uint32_t>(made), static_cast<uint32_t>(size + 1)};
      made += size;
    }
    next = std::min(next, kTableSize);
  }
  return made;
}

class LzwDecoder final : public Codec {
 public:
  explicit LzwDecoder(const Coding& coding) : old_style_(MakeLibtiffDecoder(coding)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    // Writers before TIFF 5 put the lowest bit first, which shows in the opening code.
    const bool is_old = encoded.size() >= 2 && encoded[0] == std::byte{0} &&
                        (encoded[1] & std::byte{1}) != std::byte{0};
    return is_old ? old_style_->Decode(encoded, decoded) : DecodeLzw(encoded, decoded);
  }

 private:
  const std::shared_ptr<const Codec> old_style_;
};

}  // namespace

std::shared_ptr<const Codec> MakeLzwDecoder(const Coding& coding) {
  return std::make_shared<LzwDecoder>(coding);
}

}  // namespace ixform::internal::tiff
