// NumPy's arithmetic on single numbers, where C++ has another rule or none.

#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <type_traits>

namespace ixform::internal::scalar {

// An integer as an unsigned one, whose arithmetic wraps. A real number stays as it is.
template <typename T>
auto Wrapping(T a) {
  if constexpr (std::floating_point<T>) {
    return a;
  } else {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): a number, not text
    return static_cast<std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>(a);
  }
}

template <typename T>
bool IsNan(T a) {
  return a != a;  // NOLINT(misc-redundant-expression)
}

template <typename T>
bool IsNegative(T a) {
  if constexpr (std::is_signed_v<T>) return a < 0;
  return false;
}

template <typename T>
T Same(T a) {
  return a;
}
template <typename T>
T Negative(T a) {
  return static_cast<T>(-Wrapping(a));
}
template <typename T>
T Add(T a, T b) {
  return static_cast<T>(Wrapping(a) + Wrapping(b));
}
template <typename T>
T Subtract(T a, T b) {
  return static_cast<T>(Wrapping(a) - Wrapping(b));
}
template <typename T>
T Multiply(T a, T b) {
  return static_cast<T>(Wrapping(a) * Wrapping(b));
}
template <typename T>
T Square(T a) {
  return Multiply(a, a);
}

template <typename T>
T Absolute(T a) {
  if constexpr (std::floating_point<T>) return std::fabs(a);
  return IsNegative(a) ? Negative(a) : a;
}

template <typename T>
T Sign(T a) {
  return IsNan(a) ? a : static_cast<T>((a > 0 ? 1 : 0) - (IsNegative(a) ? 1 : 0));
}

template <typename T>
T Minimum(T a, T b) {
  return a < b || IsNan(a) ? a : b;
}
template <typename T>
T Maximum(T a, T b) {
  return a > b || IsNan(a) ? a : b;
}
template <typename T>
T Fmin(T a, T b) {
  return a < b || IsNan(b) ? a : b;
}
template <typename T>
T Fmax(T a, T b) {
  return a > b || IsNan(b) ? a : b;
}

template <typename T>
concept ShortInteger = std::integral<T> && sizeof(T) <= 2;

// For those a float is exact enough, and it is divided in vectors if there is no branch. It rounds
// down, and gives 0 for a divisor of 0.
[[gnu::always_inline]] inline int32_t ShortQuotient(int32_t a, int32_t b) {
  const int32_t zero_mask = -static_cast<int32_t>(b == 0);
  const int32_t divisor = b - zero_mask;
  const auto cut = static_cast<int32_t>(static_cast<float>(a) / static_cast<float>(divisor));
  const int32_t rest = a - cut * divisor;
  return (cut - (static_cast<int32_t>(rest != 0) & static_cast<int32_t>((rest ^ divisor) < 0))) &
         ~zero_mask;
}

// It has the sign of `b`. That of an integer by zero is zero.
template <typename T>
T Remainder(T a, T b) {
  T rest = 0;
  if constexpr (std::floating_point<T>) {
    rest = std::fmod(a, b);
    if (rest == 0) return std::copysign(T{0}, b);
  } else if constexpr (ShortInteger<T>) {
    return static_cast<T>((a - ShortQuotient(a, b) * b) & -static_cast<int32_t>(b != 0));
  } else if (b != 0 && !(IsNegative(b) && Negative(b) == 1)) {
    rest = static_cast<T>(a % b);
  }
  return rest != 0 && IsNegative(rest) != IsNegative(b) ? Add(rest, b) : rest;
}

template <std::integral T>
T FloorDivide(T a, T b) {
  if constexpr (ShortInteger<T>) return static_cast<T>(ShortQuotient(a, b));
  if (b == 0) return 0;
  if (IsNegative(b) && Negative(b) == 1) return Negative(a);
  return static_cast<T>(a / b - (a % b != 0 && IsNegative(a) != IsNegative(b) ? 1 : 0));
}

// It agrees with Remainder, which floor(a / b) does not always.
template <std::floating_point T>
T FloorDivide(T a, T b) {
  if (b == 0) return a / b;
  const T rest = std::fmod(a, b);
  const T nearly = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? T{1} : T{0});
  if (nearly == 0) return std::copysign(T{0}, a / b);
  const T below = std::floor(nearly);
  return nearly - below > T{0.5} ? below + 1 : below;
}

// The exponent is not negative.
template <std::integral T>
T Power(T base, T exponent) {
  T result = 1;
  for (auto bits = Wrapping(exponent); bits != 0; bits >>= 1, base = Square(base)) {
    if ((bits & 1) != 0) result = Multiply(result, base);
  }
  return result;
}

template <std::integral T>
T LeftShift(T a, T count) {
  return Wrapping(count) < 8 * sizeof(T) ? static_cast<T>(Wrapping(a) << count) : T{0};
}

template <std::integral T>
T RightShift(T a, T count) {
  if (Wrapping(count) < 8 * sizeof(T)) return static_cast<T>(a >> count);
  return static_cast<T>(IsNegative(a) ? -1 : 0);
}

}  // namespace ixform::internal::scalar
