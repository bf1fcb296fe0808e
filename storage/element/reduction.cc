#include "ixform/storage/element/reduction.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <concepts>
#include <limits>

#include "ixform/storage/element/numbers.h"

namespace ixform::internal {
namespace {

template <typename T, typename Sum>
struct Averaging {
  using Total = Sum;
  static Sum Start() { return {}; }
  static Sum Add(Sum sum, T value) { return sum + static_cast<Sum>(value); }
  static T Finish(Sum sum, Index count) {
    if constexpr (std::integral<T>) {
      const bool shifts = std::has_single_bit(static_cast<uint64_t>(count));
      const Sum below = shifts ? sum >> std::countr_zero(static_cast<uint64_t>(count))
                               : FloorDiv<Sum>(sum, count);
      // Adding the lowest bit sends a tie to the even neighbour.
      return static_cast<T>(below + (2 * (sum - below * count) + (below & 1) > count ? 1 : 0));
    } else {
      return static_cast<T>(sum / static_cast<decltype(std::real(sum))>(count));
    }
  }
};

// A NaN is never the least or the greatest.
template <typename T, bool kGreatest>
struct Extreme {
  using Total = T;
  static T Start() {
    using Limits = std::numeric_limits<T>;
    if constexpr (Limits::has_infinity) return kGreatest ? -Limits::infinity() : Limits::infinity();
    return kGreatest ? Limits::lowest() : Limits::max();
  }
  static T Add(T best, T value) {
    return kGreatest ? std::max(best, value) : std::min(best, value);
  }
  static T Finish(T best, Index /*count*/) { return best; }
};

template <typename T, typename Rule>
void AddRow(const std::byte* values, Index count, Index phase, Index factor, std::byte* into) {
  auto* totals = reinterpret_cast<typename Rule::Total*>(into);
  const auto value = [values](Index i) { return Load<T>(values + i * sizeof(T)); };
  // Fixed factors let the compiler use vectors.
  if (factor == 1) {
    for (Index i = 0; i < count; ++i) totals[i] = Rule::Add(totals[i], value(i));
  } else if (factor == 2 && phase == 0 && count % 2 == 0) {
    for (Index i = 0; i < count / 2; ++i)
      totals[i] = Rule::Add(Rule::Add(totals[i], value(2 * i)), value(2 * i + 1));
  } else {
    for (Index i = 0, end = factor - phase; i < count; end += factor, ++totals) {
      auto total = *totals;
      for (const Index stop = std::min(end, count); i < stop; ++i)
        total = Rule::Add(total, value(i));
      *totals = total;
    }
  }
}

template <typename T, typename Rule>
Reduction Accumulating() {
  using Total = typename Rule::Total;
  return {.start =
              [](std::byte* totals, Index count) {
                std::fill_n(reinterpret_cast<Total*>(totals), count, Rule::Start());
              },
          .add = AddRow<T, Rule>,
          .finish =
              [](const std::byte* totals, Index count, Index block_size, std::byte* out) {
                for (Index i = 0; i < count; ++i) {
                  reinterpret_cast<T*>(out)[i] =
                      Rule::Finish(reinterpret_cast<const Total*>(totals)[i], block_size);
                }
              },
          .total_size = sizeof(Total)};
}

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
void ChooseMedian(std::byte* block, Index count, std::byte* out) {
  T* values = reinterpret_cast<T*>(block);
  std::nth_element(values, values + (count - 1) / 2, values + count, Before());
  std::memcpy(out, values + (count - 1) / 2, sizeof(T));
}

template <typename T>
void ChooseMode(std::byte* block, Index count, std::byte* out) {
  T* values = reinterpret_cast<T*>(block);
  std::sort(values, values + count, Before());
  Index most = 0;
  for (Index first = 0, end = 1; first < count; first = end++) {
    while (end < count && values[end] == values[first]) ++end;
    if (end - first <= most) continue;
    most = end - first;
    std::memcpy(out, values + first, sizeof(T));
  }
}

// make(T()) for an integer type, float or double.
std::optional<Reduction> ForOrdered(const DataType& type, auto make) {
  const Index size = type.item_size();
  // NOLINTBEGIN(bugprone-branch-clone): it does not see that the types differ.
  if (type.kind() == Kind::kFloat && size > 2) return size == 4 ? make(float()) : make(double());
  if (type.kind() == Kind::kInt) {
    if (size <= 2) return size == 1 ? make(int8_t()) : make(int16_t());
    return size == 4 ? make(int32_t()) : make(int64_t());
  }
  if (type.kind() != Kind::kUint && type.kind() != Kind::kBool) return std::nullopt;
  if (size <= 2) return size == 1 ? make(uint8_t()) : make(uint16_t());
  return size == 4 ? make(uint32_t()) : make(uint64_t());
  // NOLINTEND(bugprone-branch-clone)
}

std::optional<Reduction> ForNumber(const DataType& type, auto make) {
  if (type.kind() != Kind::kComplex) return ForOrdered(type, make);
  return type.item_size() == 8 ? make(std::complex<float>()) : make(std::complex<double>());
}

}  // namespace

std::optional<Reduction> Reduction::Mean(const DataType& type, bool wide) {
  return ForNumber(type, [wide]<typename T>(T) {
    if constexpr (std::integral<T>) {
      using Sum = std::conditional_t<sizeof(T) == 8, Wide, int64_t>;
      return wide ? Accumulating<T, Averaging<T, Wide>>() : Accumulating<T, Averaging<T, Sum>>();
    } else {
      using Real = std::conditional_t<std::same_as<T, float>, double, long double>;
      using Sum = std::conditional_t<std::floating_point<T>, Real, std::complex<Real>>;
      return wide ? Accumulating<T, Averaging<T, Sum>>() : Accumulating<T, Averaging<T, T>>();
    }
  });
}

std::optional<Reduction> Reduction::Min(const DataType& type) {
  return ForOrdered(type, []<typename T>(T) { return Accumulating<T, Extreme<T, false>>(); });
}

std::optional<Reduction> Reduction::Max(const DataType& type) {
  return ForOrdered(type, []<typename T>(T) { return Accumulating<T, Extreme<T, true>>(); });
}

std::optional<Reduction> Reduction::Median(const DataType& type) {
  return ForOrdered(type, []<typename T>(T) { return Reduction{.choose = ChooseMedian<T>}; });
}

std::optional<Reduction> Reduction::Mode(const DataType& type) {
  return ForNumber(type, []<typename T>(T) { return Reduction{.choose = ChooseMode<T>}; });
}

}  // namespace ixform::internal
