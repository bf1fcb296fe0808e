#include "ixform/storage/element/block_choice.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <concepts>
#include <vector>

#include "ixform/storage/element/numbers.h"

namespace ixform::internal {
namespace {

// NaN comes last, since sorting needs a true order.
struct Before {
  template <typename T>
  bool operator()(T a, T b) const {
    if constexpr (std::integral<T>) {
      return a < b;
    } else if constexpr (std::floating_point<T>) {
      return a < b || (std::isnan(b) && !std::isnan(a));
    } else {
      return (*this)(a.real(), b.real()) ||
             (!(*this)(b.real(), a.real()) && (*this)(a.imag(), b.imag()));
    }
  }
};

template <typename T>
T MedianOf(std::vector<T>& block) {
  const auto middle = block.begin() + (block.size() - 1) / 2;
  const auto numbers_end =
      std::ranges::partition(block, [](T a) { return !std::isnan(a); }).begin();
  if (middle < numbers_end) std::nth_element(block.begin(), middle, numbers_end);
  return *middle;
}

template <typename T>
T ModeOf(std::vector<T>& block) {
  std::sort(block.begin(), block.end(), Before());
  T mode = block[0];
  size_t most = 0;
  for (size_t first = 0, end = 1; first < block.size(); first = end++) {
    while (end < block.size() && block[end] == block[first]) ++end;
    if (end - first <= most) continue;
    most = end - first;
    mode = block[first];
  }
  return mode;
}

// Bytes are counted, which takes less than sorting them.
template <typename T>
concept Byte = sizeof(T) == 1;

template <Byte T>
std::array<uint32_t, 256> CountEach(const std::vector<T>& block) {
  std::array<uint32_t, 256> counts = {};
  for (const T value : block) ++counts[value - std::numeric_limits<T>::min()];
  return counts;
}

template <Byte T>
T MedianOf(std::vector<T>& block) {
  const std::array<uint32_t, 256> counts = CountEach(block);
  int median = std::ranges::min(block) - std::numeric_limits<T>::min();
  for (size_t seen = counts[median]; 2 * seen < block.size();) seen += counts[++median];
  return static_cast<T>(median + std::numeric_limits<T>::min());
}

template <Byte T>
T ModeOf(std::vector<T>& block) {
  const std::array<uint32_t, 256> counts = CountEach(block);
  // The count decides, and then the lower value.
  uint64_t best = 0;
  for (const T value : block) {
    const int number = value - std::numeric_limits<T>::min();
    best = std::max(best, uint64_t{counts[number]} << 8 | (255 - number));
  }
  return static_cast<T>(255 - static_cast<int>(best & 255) + std::numeric_limits<T>::min());
}

template <typename T, T (*kChoose)(std::vector<T>&)>
void ChooseEach(const std::byte* values, IndexSpan offsets, Index step, Index count,
                std::byte* out) {
  std::vector<T> block(offsets.size());
  for (Index i = 0; i < count; ++i) {
    const T* start = reinterpret_cast<const T*>(values) + i * step;
    std::ranges::transform(offsets, block.begin(), [start](Index at) { return start[at]; });
    reinterpret_cast<T*>(out)[i] = kChoose(block);
  }
}

// Many small blocks are compared side by side, all pairs within each, in vectors and with no
// branch.
constexpr size_t kSmallBlock = 27;
constexpr Index kBlocksAtOnce = 32;

// Row k has element k of each block.
template <typename T>
using Rows = absl::Span<const std::array<T, kBlocksAtOnce>>;

// NaN equals nothing, so it stays only where all are NaN.
template <typename T>
std::array<T, kBlocksAtOnce> ModesOf(Rows<T> rows) {
  std::array<T, kBlocksAtOnce> modes = rows[0];
  using Count =
      std::conditional_t<sizeof(T) == 8, int64_t, std::conditional_t<sizeof(T) == 4, int32_t, T>>;
  Count most[kBlocksAtOnce] = {};
  for (size_t k = 0; k < rows.size(); ++k) {
    const std::array<T, kBlocksAtOnce> own = rows[k];
    // The first of equal elements meets all the others.
    Count equals[kBlocksAtOnce] = {};
    for (size_t other = k; other < rows.size(); ++other) {
      for (Index i = 0; i < kBlocksAtOnce; ++i) equals[i] += own[i] == rows[other][i] ? 1 : 0;
    }
    for (Index i = 0; i < kBlocksAtOnce; ++i) {
      const bool wins = static_cast<Count>(equals[i] + (own[i] < modes[i] ? 1 : 0)) > most[i];
      modes[i] = wins ? own[i] : modes[i];
      most[i] = wins ? equals[i] : most[i];
    }
  }
  return modes;
}

// Each element is inserted among the least so far, of which only the lower half is kept.
template <typename T>
std::array<T, kBlocksAtOnce> MediansOf(Rows<T> rows) {
  const size_t middle = (rows.size() - 1) / 2;
  std::array<T, kBlocksAtOnce> least[kSmallBlock / 2 + 1];
  for (size_t k = 0; k < rows.size(); ++k) {
    std::array<T, kBlocksAtOnce> rest = rows[k];
    for (size_t place = 0; place < std::min(k, middle + 1); ++place) {
      for (Index i = 0; i < kBlocksAtOnce; ++i) {
        const T held = least[place][i];
        const bool swaps = Before()(rest[i], held);
        least[place][i] = swaps ? rest[i] : held;
        rest[i] = swaps ? held : rest[i];
      }
    }
    if (k <= middle) least[k] = rest;
  }
  return least[middle];
}

template <typename T, T (*kChoose)(std::vector<T>&),
          std::array<T, kBlocksAtOnce> (*kChooseMany)(Rows<T>)>
void ChooseSideBySide(const std::byte* values, IndexSpan offsets, Index step, Index count,
                      std::byte* out) {
  if (offsets.size() > kSmallBlock)
    return ChooseEach<T, kChoose>(values, offsets, step, count, out);
  std::array<T, kBlocksAtOnce> rows[kSmallBlock];
  for (Index first = 0; first < count; first += kBlocksAtOnce) {
    const Index blocks = std::min(kBlocksAtOnce, count - first);
    for (size_t k = 0; k < offsets.size(); ++k) {
      const T* from = reinterpret_cast<const T*>(values) + first * step + offsets[k];
      if (step == 2 && blocks == kBlocksAtOnce) {
        // The compiler takes a constant step in vectors.
        for (Index i = 0; i < kBlocksAtOnce; ++i) rows[k][i] = from[2 * i];
        continue;
      }
      rows[k] = {};
      for (Index i = 0; i < blocks; ++i) rows[k][i] = from[i * step];
    }
    const std::array<T, kBlocksAtOnce> chosen = kChooseMany({rows, offsets.size()});
    std::copy_n(chosen.begin(), blocks, reinterpret_cast<T*>(out) + first);
  }
}

// make(T()) for an integer type, float or double. Bool counts as uint8.
BlockChoice ForOrdered(const DataType& type, auto make) {
  const Index size = type.item_size();
  // NOLINTBEGIN(bugprone-branch-clone): it does not see that the types differ.
  if (type.kind() == Kind::kFloat && size > 2) return size == 4 ? make(float()) : make(double());
  if (type.kind() == Kind::kInt) {
    if (size <= 2) return size == 1 ? make(int8_t()) : make(int16_t());
    return size == 4 ? make(int32_t()) : make(int64_t());
  }
  if (type.kind() != Kind::kUint && type.kind() != Kind::kBool) return nullptr;
  if (size <= 2) return size == 1 ? make(uint8_t()) : make(uint16_t());
  return size == 4 ? make(uint32_t()) : make(uint64_t());
  // NOLINTEND(bugprone-branch-clone)
}

}  // namespace

BlockChoice FindMedian(const DataType& type) {
  return ForOrdered(type, []<typename T>(T) -> BlockChoice {
    return ChooseSideBySide<T, MedianOf<T>, MediansOf<T>>;
  });
}

BlockChoice FindMode(const DataType& type) {
  const auto make = []<typename T>(T) -> BlockChoice {
    if constexpr (std::is_arithmetic_v<T>) {
      return ChooseSideBySide<T, ModeOf<T>, ModesOf<T>>;
    } else {
      return ChooseEach<T, ModeOf<T>>;
    }
  };
  if (type.kind() != Kind::kComplex) return ForOrdered(type, make);
  return type.item_size() == 8 ? make(std::complex<float>()) : make(std::complex<double>());
}

}  // namespace ixform::internal
