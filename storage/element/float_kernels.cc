// Highway compiles this file once for each instruction set. The compiler vectorises the plain
// loops.

#include "ixform/storage/element/float_kernels.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <numbers>

#include "ixform/storage/element/scalar_math.h"

// These add build time, and little speed.
#define HWY_DISABLED_TARGETS                                                                    \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | \
   HWY_ALL_SVE)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ixform/storage/element/float_kernels.cc"
#include "hwy/foreach_target.h"
// These must follow it.
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ixform::internal::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T, auto kFunction>
HWY_FLATTEN bool Loop(const std::byte* const* operands, std::byte* out, Index count) {
  const T* HWY_RESTRICT a = reinterpret_cast<const T*>(operands[0]);
  if constexpr (std::invocable<decltype(kFunction), T>) {
    auto* HWY_RESTRICT results = reinterpret_cast<decltype(kFunction(T()))*>(out);
    for (Index i = 0; i < count; ++i) results[i] = kFunction(a[i]);
  } else {
    const T* HWY_RESTRICT b = reinterpret_cast<const T*>(operands[1]);
    auto* HWY_RESTRICT results = reinterpret_cast<decltype(kFunction(T(), T()))*>(out);
    for (Index i = 0; i < count; ++i) results[i] = kFunction(a[i], b[i]);
  }
  return true;
}

template <Kernel kKernel>
bool Swapped(const std::byte* const* operands, std::byte* out, Index count) {
  const std::byte* const swapped[] = {operands[1], operands[0]};
  return kKernel(swapped, out, count);
}

template <typename T>
bool Choose(const std::byte* const* operands, std::byte* out, Index count) {
  const auto* HWY_RESTRICT condition = reinterpret_cast<const uint8_t*>(operands[0]);
  const std::byte* const if_true = operands[1];
  const std::byte* const if_false = operands[2];
  for (Index i = 0; i < count; ++i) {
    T chosen;
    T other;
    hwy::CopyBytes<sizeof(T)>(if_true + i * sizeof(T), &chosen);
    hwy::CopyBytes<sizeof(T)>(if_false + i * sizeof(T), &other);
    // With a branch in place of these bits, the loop is not vectorised.
    const T bits = condition[i] != 0 ? T{-1} : T{0};
    const T result = (chosen & bits) | (other & ~bits);
    hwy::CopyBytes<sizeof(T)>(&result, out + i * sizeof(T));
  }
  return true;
}

template <typename T>
bool IntegerPower(const std::byte* const* operands, std::byte* out, Index count) {
  const T* exponents = reinterpret_cast<const T*>(operands[1]);
  return std::none_of(exponents, exponents + count, scalar::IsNegative<T>) &&
         Loop<T, scalar::Power<T>>(operands, out, count);
}

template <Ufunc kFunction, typename D, typename V>
HWY_INLINE V OfVectors(D d, V a, V b) {
  if constexpr (kFunction == Ufunc::kFloor) return hn::Floor(a);
  if constexpr (kFunction == Ufunc::kCeil) return hn::Ceil(a);
  if constexpr (kFunction == Ufunc::kTrunc) return hn::Trunc(a);
  if constexpr (kFunction == Ufunc::kRint) return hn::Round(a);
  if constexpr (kFunction == Ufunc::kSqrt) return hn::Sqrt(a);
  if constexpr (kFunction == Ufunc::kExp) return hn::Exp(d, a);
  if constexpr (kFunction == Ufunc::kLog) return hn::Log(d, a);
  if constexpr (kFunction == Ufunc::kLog2) return hn::Log2(d, a);
  if constexpr (kFunction == Ufunc::kLog10) return hn::Log10(d, a);
  if constexpr (kFunction == Ufunc::kSin) return hn::Sin(d, a);
  if constexpr (kFunction == Ufunc::kCos) return hn::Cos(d, a);
  if constexpr (kFunction == Ufunc::kTanh) return hn::Tanh(d, a);
  if constexpr (kFunction == Ufunc::kArctan) return hn::Atan(d, a);
  if constexpr (kFunction == Ufunc::kHypot) return hn::Sqrt(hn::MulAdd(a, a, hn::Mul(b, b)));
}

// The lanes in which Highway's approximation holds.
template <Ufunc kFunction, typename D, typename V>
HWY_INLINE auto AreInRange(D d, V a, V result) {
  using T = hn::TFromD<D>;
  T least = std::numeric_limits<T>::min();
  T most = std::numeric_limits<T>::max();
  V size = hn::Abs(a);
  if constexpr (kFunction == Ufunc::kExp) {
    least = 0;
    most = sizeof(T) == 4 ? 87 : 700;
  } else if constexpr (kFunction == Ufunc::kSin || kFunction == Ufunc::kCos) {
    most = 1000;
  } else if constexpr (kFunction == Ufunc::kHypot) {
    least = T{0x1p-40};
    size = result;
  } else if constexpr (kFunction >= Ufunc::kLog && kFunction <= Ufunc::kLog10) {
    size = a;
  }
  return hn::And(hn::Ge(size, hn::Set(d, least)), hn::Le(size, hn::Set(d, most)));
}

// `kScalar`, if given, is for the elements that are out of range. A result depends on its own
// operands alone, and not on their place in a vector.
template <typename T, Ufunc kFunction, Kernel kScalar = nullptr>
bool VectorLoop(const std::byte* const* operands, std::byte* out, Index count) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const std::byte* second = operands[kFunction == Ufunc::kHypot ? 1 : 0];
  for (Index i = 0; i < count; i += lanes) {
    const size_t filled = std::min(lanes, count - i);
    const auto a = hn::LoadN(d, reinterpret_cast<const T*>(operands[0]) + i, filled);
    const auto b = hn::LoadN(d, reinterpret_cast<const T*>(second) + i, filled);
    const auto result = OfVectors<kFunction>(d, a, b);
    if (HWY_LIKELY(i + lanes <= count)) {
      hn::StoreU(result, d, reinterpret_cast<T*>(out) + i);
    } else {
      hn::StoreN(result, d, reinterpret_cast<T*>(out) + i, filled);
    }
    if constexpr (kFunction > Ufunc::kSqrt) {
      const auto in_range = AreInRange<kFunction>(d, a, result);
      if (hn::AllTrue(d, in_range)) continue;
      uint8_t bits[8];
      hn::StoreMaskBits(d, in_range, bits);
      for (size_t lane = 0; lane < filled; ++lane) {
        if ((bits[lane / 8] >> lane % 8 & 1) != 0) continue;
        const size_t at = (i + lane) * sizeof(T);
        const std::byte* const one[] = {operands[0] + at, second + at};
        kScalar(one, out + at, 1);
      }
    }
  }
  return true;
}

// A stored bool may be any byte.
Kernel ForBool(Ufunc function) {
  using T = uint8_t;
  switch (function) {
    case Ufunc::kAbsolute:
    case Ufunc::kFloor:
    case Ufunc::kCeil:
    case Ufunc::kTrunc:
      return Loop<T, [](T a) { return a != 0; }>;
    case Ufunc::kInvert:
    case Ufunc::kLogicalNot:
      return Loop<T, [](T a) { return a == 0; }>;
    case Ufunc::kMultiply:
    case Ufunc::kMinimum:
    case Ufunc::kFmin:
    case Ufunc::kBitwiseAnd:
    case Ufunc::kLogicalAnd:
      return Loop<T, [](T a, T b) { return std::min(a, b) != 0; }>;
    case Ufunc::kAdd:
    case Ufunc::kMaximum:
    case Ufunc::kFmax:
    case Ufunc::kBitwiseOr:
    case Ufunc::kLogicalOr:
      return Loop<T, [](T a, T b) { return (a | b) != 0; }>;
    case Ufunc::kBitwiseXor:
    case Ufunc::kLogicalXor:
      return Loop<T, [](T a, T b) { return (a != 0) != (b != 0); }>;
    default:
      return nullptr;
  }
}

template <typename T>
Kernel ForNumber(Ufunc function) {
  // Where the sign makes no difference, integers of one size share a loop.
  using Bits = std::conditional_t<std::floating_point<T>, T, hwy::MakeUnsigned<T>>;
  constexpr Kernel kLess = Loop<T, std::less<T>{}>;
  constexpr Kernel kLessEqual = Loop<T, std::less_equal<T>{}>;
  switch (function) {
    case Ufunc::kNegative:
      return Loop<Bits, scalar::Negative<Bits>>;
    case Ufunc::kSquare:
      return Loop<Bits, scalar::Square<Bits>>;
    case Ufunc::kAdd:
      return Loop<Bits, scalar::Add<Bits>>;
    case Ufunc::kSubtract:
      return Loop<Bits, scalar::Subtract<Bits>>;
    case Ufunc::kMultiply:
      return Loop<Bits, scalar::Multiply<Bits>>;
    case Ufunc::kAbsolute:
      return Loop<T, scalar::Absolute<T>>;
    case Ufunc::kSign:
      return Loop<T, scalar::Sign<T>>;
    case Ufunc::kRemainder:
      return Loop<T, scalar::Remainder<T>>;
    case Ufunc::kMinimum:
      return Loop<T, scalar::Minimum<T>>;
    case Ufunc::kMaximum:
      return Loop<T, scalar::Maximum<T>>;
    case Ufunc::kPositive:
      return Loop<Bits, scalar::Same<Bits>>;
    case Ufunc::kFloorDivide:
      return Loop<T, scalar::FloorDivide<T>>;
    case Ufunc::kEqual:
      return Loop<Bits, std::equal_to<Bits>{}>;
    case Ufunc::kNotEqual:
      return Loop<Bits, std::not_equal_to<Bits>{}>;
    case Ufunc::kLess:
      return kLess;
    case Ufunc::kLessEqual:
      return kLessEqual;
    case Ufunc::kGreater:
      return Swapped<kLess>;
    case Ufunc::kGreaterEqual:
      return Swapped<kLessEqual>;
    default:
      return nullptr;
  }
}

template <typename T>
Kernel ForInteger(Ufunc function) {
  using Bits = hwy::MakeUnsigned<T>;
  switch (function) {
    case Ufunc::kFloor:
    case Ufunc::kCeil:
    case Ufunc::kTrunc:
      return ForNumber<T>(Ufunc::kPositive);
    case Ufunc::kFmin:
      return ForNumber<T>(Ufunc::kMinimum);
    case Ufunc::kFmax:
      return ForNumber<T>(Ufunc::kMaximum);
    case Ufunc::kInvert:
      return Loop<Bits, std::bit_not<Bits>{}>;
    case Ufunc::kBitwiseAnd:
      return Loop<Bits, std::bit_and<Bits>{}>;
    case Ufunc::kBitwiseOr:
      return Loop<Bits, std::bit_or<Bits>{}>;
    case Ufunc::kBitwiseXor:
      return Loop<Bits, std::bit_xor<Bits>{}>;
    case Ufunc::kLeftShift:
      return Loop<Bits, scalar::LeftShift<Bits>>;
    case Ufunc::kRightShift:
      return Loop<T, scalar::RightShift<T>>;
    case Ufunc::kPower:
      return IntegerPower<T>;
    default:
      return ForNumber<T>(function);
  }
}

template <typename T>
Kernel ForReal(Ufunc function) {
  constexpr T kPi = std::numbers::pi_v<T>;
  switch (function) {
    case Ufunc::kFloor:
      return VectorLoop<T, Ufunc::kFloor>;
    case Ufunc::kCeil:
      return VectorLoop<T, Ufunc::kCeil>;
    case Ufunc::kTrunc:
      return VectorLoop<T, Ufunc::kTrunc>;
    case Ufunc::kRint:
      return VectorLoop<T, Ufunc::kRint>;
    case Ufunc::kSqrt:
      return VectorLoop<T, Ufunc::kSqrt>;
    case Ufunc::kExp:
      return VectorLoop<T, Ufunc::kExp, Loop<T, [](T a) { return std::exp(a); }>>;
    case Ufunc::kLog:
      return VectorLoop<T, Ufunc::kLog, Loop<T, [](T a) { return std::log(a); }>>;
    case Ufunc::kLog2:
      return VectorLoop<T, Ufunc::kLog2, Loop<T, [](T a) { return std::log2(a); }>>;
    case Ufunc::kLog10:
      return VectorLoop<T, Ufunc::kLog10, Loop<T, [](T a) { return std::log10(a); }>>;
    case Ufunc::kSin:
      return VectorLoop<T, Ufunc::kSin, Loop<T, [](T a) { return std::sin(a); }>>;
    case Ufunc::kCos:
      return VectorLoop<T, Ufunc::kCos, Loop<T, [](T a) { return std::cos(a); }>>;
    case Ufunc::kTanh:
      return VectorLoop<T, Ufunc::kTanh, Loop<T, [](T a) { return std::tanh(a); }>>;
    case Ufunc::kArctan:
      return VectorLoop<T, Ufunc::kArctan, Loop<T, [](T a) { return std::atan(a); }>>;
    case Ufunc::kHypot:
      return VectorLoop<T, Ufunc::kHypot, Loop<T, [](T a, T b) { return std::hypot(a, b); }>>;
    case Ufunc::kIsnan:
      return Loop<T, [](T a) { return std::isnan(a); }>;
    case Ufunc::kIsinf:
      return Loop<T, [](T a) { return std::isinf(a); }>;
    case Ufunc::kIsfinite:
      return Loop<T, [](T a) { return std::isfinite(a); }>;
    case Ufunc::kCbrt:
      return Loop<T, [](T a) { return std::cbrt(a); }>;
    case Ufunc::kExp2:
      return Loop<T, [](T a) { return std::exp2(a); }>;
    case Ufunc::kExpm1:
      return Loop<T, [](T a) { return std::expm1(a); }>;
    case Ufunc::kLog1p:
      return Loop<T, [](T a) { return std::log1p(a); }>;
    case Ufunc::kTan:
      return Loop<T, [](T a) { return std::tan(a); }>;
    case Ufunc::kArcsin:
      return Loop<T, [](T a) { return std::asin(a); }>;
    case Ufunc::kArccos:
      return Loop<T, [](T a) { return std::acos(a); }>;
    case Ufunc::kSinh:
      return Loop<T, [](T a) { return std::sinh(a); }>;
    case Ufunc::kCosh:
      return Loop<T, [](T a) { return std::cosh(a); }>;
    case Ufunc::kArcsinh:
      return Loop<T, [](T a) { return std::asinh(a); }>;
    case Ufunc::kArccosh:
      return Loop<T, [](T a) { return std::acosh(a); }>;
    case Ufunc::kArctanh:
      return Loop<T, [](T a) { return std::atanh(a); }>;
    case Ufunc::kDeg2rad:
      return Loop<T, [](T a) { return a * (kPi / 180); }>;
    case Ufunc::kRad2deg:
      return Loop<T, [](T a) { return a * (180 / kPi); }>;
    case Ufunc::kDivide:
      return Loop<T, std::divides<T>{}>;
    case Ufunc::kPower:
      return Loop<T, [](T a, T b) { return std::pow(a, b); }>;
    case Ufunc::kArctan2:
      return Loop<T, [](T a, T b) { return std::atan2(a, b); }>;
    case Ufunc::kFmin:
      return Loop<T, scalar::Fmin<T>>;
    case Ufunc::kFmax:
      return Loop<T, scalar::Fmax<T>>;
    default:
      return ForNumber<T>(function);
  }
}

template <typename Signed>
Kernel ForSize(Ufunc function, DataType::Kind kind) {
  if (function == Ufunc::kWhere) return Choose<Signed>;
  if (kind == DataType::Kind::kInt) return ForInteger<Signed>(function);
  if (kind == DataType::Kind::kUint) return ForInteger<hwy::MakeUnsigned<Signed>>(function);
  if constexpr (sizeof(Signed) >= 4) return ForReal<hwy::MakeFloat<Signed>>(function);
  return kind == DataType::Kind::kBool ? ForBool(function) : nullptr;
}

Kernel Find(Ufunc function, DataType::Kind kind, Index item_size) {
  if (item_size == 1) return ForSize<int8_t>(function, kind);
  if (item_size == 2) return ForSize<int16_t>(function, kind);
  return item_size == 4 ? ForSize<int32_t>(function, kind) : ForSize<int64_t>(function, kind);
}

}  // namespace
}  // namespace ixform::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ixform::internal {

HWY_EXPORT(Find);

Kernel FindRealKernel(Ufunc function, DataType::Kind kind, Index item_size) {
  return HWY_DYNAMIC_DISPATCH(Find)(function, kind, item_size);
}

}  // namespace ixform::internal
#endif
