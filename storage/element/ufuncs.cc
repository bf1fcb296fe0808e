#include "ixform/storage/element/ufuncs.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <optional>

#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// By the values of Ufunc.
constexpr std::string_view kUfuncNames[] = {
    "negative",    "positive",      "absolute",    "sign",        "square",      "invert",
    "logical_not", "floor",         "ceil",        "trunc",       "rint",        "isnan",
    "isinf",       "isfinite",      "sqrt",        "cbrt",        "exp",         "exp2",
    "expm1",       "log",           "log2",        "log10",       "log1p",       "sin",
    "cos",         "tan",           "arcsin",      "arccos",      "arctan",      "sinh",
    "cosh",        "tanh",          "arcsinh",     "arccosh",     "arctanh",     "deg2rad",
    "rad2deg",     "add",           "subtract",    "multiply",    "divide",      "floor_divide",
    "remainder",   "power",         "hypot",       "arctan2",     "minimum",     "maximum",
    "fmin",        "fmax",          "equal",       "not_equal",   "less",        "less_equal",
    "greater",     "greater_equal", "bitwise_and", "bitwise_or",  "bitwise_xor", "left_shift",
    "right_shift", "logical_and",   "logical_or",  "logical_xor", "where"};
static_assert(std::size(kUfuncNames) == static_cast<size_t>(Ufunc::kWhere) + 1);

bool IsBetween(Ufunc function, Ufunc first, Ufunc last) {
  return function >= first && function <= last;
}

bool IsAmong(Ufunc function, std::initializer_list<Ufunc> functions) {
  return std::ranges::count(functions, function) != 0;
}

bool IsWhole(const DataType& type) { return IsInteger(type) || type.kind() == Kind::kBool; }

// The narrowest real type that holds the whole numbers among the operands.
DataType RealTypeFor(absl::Span<const OperandType> operands, const DataType& common) {
  const DataType half({}, Kind::kFloat, 2);
  if (std::ranges::any_of(operands, &OperandType::is_number)) return ResultType(half, common);
  DataType real = half;
  for (const OperandType& operand : operands) real = ResultType(real, operand.dtype);
  return real;
}

template <typename T, auto kFunction>
bool ComplexLoop(const std::byte* const* operands, std::byte* out, Index count) {
  const T* a = reinterpret_cast<const T*>(operands[0]);
  if constexpr (std::invocable<decltype(kFunction), T>) {
    std::transform(a, a + count, reinterpret_cast<decltype(kFunction(T()))*>(out), kFunction);
  } else {
    std::transform(a, a + count, reinterpret_cast<const T*>(operands[1]),
                   reinterpret_cast<decltype(kFunction(T(), T()))*>(out), kFunction);
  }
  return true;
}

template <typename T>
T ComplexProduct(T a, T b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

template <typename T>
bool HasNanPart(T a) {
  return std::isnan(a.real()) || std::isnan(a.imag());
}

template <typename T>
Kernel FindComplexKernel(Ufunc function) {
  switch (function) {
    case Ufunc::kNegative:
      return ComplexLoop<T, [](T a) { return -a; }>;
    case Ufunc::kPositive:
      return ComplexLoop<T, [](T a) { return a; }>;
    case Ufunc::kAbsolute:
      return ComplexLoop<T, [](T a) { return std::abs(a); }>;
    case Ufunc::kSquare:
      return ComplexLoop<T, [](T a) { return ComplexProduct(a, a); }>;
    case Ufunc::kSqrt:
      return ComplexLoop<T, [](T a) { return std::sqrt(a); }>;
    case Ufunc::kExp:
      return ComplexLoop<T, [](T a) { return std::exp(a); }>;
    case Ufunc::kLog:
      return ComplexLoop<T, [](T a) { return std::log(a); }>;
    case Ufunc::kIsnan:
      return ComplexLoop<T, HasNanPart<T>>;
    case Ufunc::kAdd:
      return ComplexLoop<T, [](T a, T b) { return a + b; }>;
    case Ufunc::kSubtract:
      return ComplexLoop<T, [](T a, T b) { return a - b; }>;
    case Ufunc::kMultiply:
      return ComplexLoop<T, ComplexProduct<T>>;
    case Ufunc::kDivide:
      return ComplexLoop<T, [](T a, T b) { return a / b; }>;
    case Ufunc::kEqual:
      return ComplexLoop<T, [](T a, T b) { return a == b; }>;
    case Ufunc::kNotEqual:
      return ComplexLoop<T, [](T a, T b) { return a != b; }>;
    default:
      return nullptr;
  }
}

bool ChooseWide(const std::byte* const* operands, std::byte* out, Index count) {
  constexpr Index kSize = sizeof(std::complex<double>);
  for (Index i = 0; i < count; ++i)
    std::memcpy(out + i * kSize, operands[operands[0][i] != std::byte{0} ? 1 : 2] + i * kSize,
                kSize);
  return true;
}

}  // namespace

std::string_view NameOf(Ufunc function) { return kUfuncNames[static_cast<int>(function)]; }

int CountOperands(Ufunc function) {
  if (function == Ufunc::kWhere) return 3;
  return function < Ufunc::kAdd ? 1 : 2;
}

bool IsComparison(Ufunc function) {
  return IsBetween(function, Ufunc::kEqual, Ufunc::kGreaterEqual);
}

DataType CommonType(absl::Span<const OperandType> operands) {
  DataType common = DataType::Of<bool>();
  for (const OperandType& operand : operands) {
    if (!operand.is_number) common = ResultType(common, operand.dtype);
  }
  for (const auto& [dtype, is_number] : operands) {
    if (is_number && IsReal(dtype) && IsWhole(common)) common = DataType::Of<double>();
    if (is_number && IsInteger(dtype) && common.kind() == Kind::kBool)
      common = DataType::Of<int64_t>();
  }
  return common;
}

absl::StatusOr<DataType> ArgumentType(Ufunc function, absl::Span<const OperandType> operands) {
  using enum Ufunc;
  for (const OperandType& operand : operands) {
    if (!IsNumeric(operand.dtype))
      return Unsupported("there is no lazy ", NameOf(function), " of ", operand.dtype.name());
  }
  if (function == kWhere) return CommonType(operands.subspan(1));
  if (function == kLogicalNot || IsBetween(function, kLogicalAnd, kLogicalXor))
    return DataType::Of<bool>();
  DataType type = CommonType(operands);
  if (function == kDivide && IsWhole(type)) {
    type = DataType::Of<double>();
  } else if (IsWhole(type) &&
             (IsBetween(function, kRint, kRad2deg) || IsAmong(function, {kHypot, kArctan2}))) {
    type = RealTypeFor(operands, type);
  } else if (type.kind() == Kind::kBool &&
             (IsComparison(function) || IsAmong(function, {kSquare, kFloorDivide, kRemainder,
                                                           kPower, kLeftShift, kRightShift}))) {
    type = DataType::Of<int8_t>();
  }
  const bool is_short_real = IsReal(type) && type.item_size() == 2;
  if (FindKernel(function, is_short_real ? DataType::Of<float>() : type) != nullptr) return type;
  return Unsupported("there is no lazy ", NameOf(function), " of ", type.name());
}

DataType TypeOfCall(Ufunc function, const DataType& argument) {
  if (IsComparison(function) || IsBetween(function, Ufunc::kIsnan, Ufunc::kIsfinite))
    return DataType::Of<bool>();
  const bool is_modulus = function == Ufunc::kAbsolute && argument.kind() == Kind::kComplex;
  return is_modulus ? PartOf(argument) : argument;
}

Kernel FindKernel(Ufunc function, const DataType& argument) {
  if (!IsNumeric(argument)) return nullptr;
  if (function == Ufunc::kWhere && argument.item_size() == 16) return ChooseWide;
  if (function == Ufunc::kWhere || argument.kind() != Kind::kComplex)
    return FindRealKernel(function, argument.kind(), argument.item_size());
  return argument.item_size() == 8 ? FindComplexKernel<std::complex<float>>(function)
                                   : FindComplexKernel<std::complex<double>>(function);
}

}  // namespace ixform::internal

absl::StatusOr<ixform::Ufunc> ixform::ParseUfunc(std::string_view name) {
  const auto* found = std::ranges::find(internal::kUfuncNames, name);
  if (found == std::end(internal::kUfuncNames))
    return internal::Unsupported("there is no lazy function \"", name, "\"");
  return static_cast<Ufunc>(found - std::begin(internal::kUfuncNames));
}
