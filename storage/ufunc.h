// NumPy's elementwise functions that views compute lazily. See arithmetic.h.

#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace ixform {

enum class Ufunc : std::uint8_t {
  // Of one operand.
  kNegative,
  kPositive,
  kAbsolute,
  kSign,
  kSquare,
  kInvert,
  kLogicalNot,
  kFloor,
  kCeil,
  kTrunc,
  kRint,
  kIsnan,
  kIsinf,
  kIsfinite,
  kSqrt,
  kCbrt,
  kExp,
  kExp2,
  kExpm1,
  kLog,
  kLog2,
  kLog10,
  kLog1p,
  kSin,
  kCos,
  kTan,
  kArcsin,
  kArccos,
  kArctan,
  kSinh,
  kCosh,
  kTanh,
  kArcsinh,
  kArccosh,
  kArctanh,
  kDeg2rad,
  kRad2deg,
  // Of two.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kFloorDivide,
  kRemainder,
  kPower,
  kHypot,
  kArctan2,
  kMinimum,
  kMaximum,
  kFmin,
  kFmax,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kLeftShift,
  kRightShift,
  kLogicalAnd,
  kLogicalOr,
  kLogicalXor,
  // Of three.
  kWhere,
};

// From NumPy's name, such as "hypot".
absl::StatusOr<Ufunc> ParseUfunc(std::string_view name);

}  // namespace ixform
