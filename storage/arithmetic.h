// Lazy arithmetic on views, with the types and values of NumPy 2.
//
//   absl::StatusOr<View> speed = Compute(Ufunc::kSqrt, {u * u + v * v});
//   absl::StatusOr<View> calm = Where(speed < 2, 0, speed);
//
// An operand is a view, an absl::StatusOr of one, an array or a number. Where every dimension of
// the operands has a label they are matched by label, and otherwise they broadcast as in NumPy.
// Encoded arrays are refused: take their DecodeCf or their Raw.

#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ixform/storage/ufunc.h"
#include "ixform/storage/view.h"

namespace ixform {

// It is Unimplemented for types that have no such lazy function.
absl::StatusOr<View> Compute(Ufunc function, absl::Span<const Operand> operands);

// numpy.where.
absl::StatusOr<View> Where(const Operand& condition, const Operand& chosen, const Operand& other);

// numpy.clip. Either bound may be left out.
absl::StatusOr<View> Clip(const Operand& values, const std::optional<Operand>& low,
                          const std::optional<Operand>& high);

// As in Python, / is true division, and % has the sign of the divisor. For == and !=, which
// absl::StatusOr has taken, use Ufunc::kEqual and Ufunc::kNotEqual.
inline absl::StatusOr<View> operator-(const Operand& a) { return Compute(Ufunc::kNegative, {a}); }
inline absl::StatusOr<View> operator~(const Operand& a) { return Compute(Ufunc::kInvert, {a}); }
inline absl::StatusOr<View> operator+(const Operand& a, const Operand& b) {
  return Compute(Ufunc::kAdd, {a, b});
}
inline absl::StatusOr<View> operator-(const Operand& a, const Operand& b) {
  return Compute(Ufunc::kSubtract, {a, b});
}
inline absl::StatusOr<View> operator*(const Operand& a, const Operand& b) {
  return Compute(Ufunc::kMultiply, {a, b});
}
inline absl::StatusOr<View> operator/(const Operand& a, const Operand& b) {
  return Compute(Ufunc::kDivide, {a, b});
}
inline absl::StatusOr<View> operator%(const Operand& a, const Operand& b) {
  return Compute(Ufunc::kRemainder, {a, b});
}
inline absl::StatusOr<View> operator<(const Operand& a, const Operand& b) {
  return Compute(Ufunc::kLess, {a, b});
}
inline absl::StatusOr<View> operator<=(const Operand& a, const Operand& b) {
  return Compute(Ufunc::kLessEqual, {a, b});
}
inline absl::StatusOr<View> operator>(const Operand& a, const Operand& b) {
  return Compute(Ufunc::kGreater, {a, b});
}
inline absl::StatusOr<View> operator>=(const Operand& a, const Operand& b) {
  return Compute(Ufunc::kGreaterEqual, {a, b});
}
inline absl::StatusOr<View> operator&(const Operand& a, const Operand& b) {
  return Compute(Ufunc::kBitwiseAnd, {a, b});
}
inline absl::StatusOr<View> operator|(const Operand& a, const Operand& b) {
  return Compute(Ufunc::kBitwiseOr, {a, b});
}
inline absl::StatusOr<View> operator^(const Operand& a, const Operand& b) {
  return Compute(Ufunc::kBitwiseXor, {a, b});
}

}  // namespace ixform
