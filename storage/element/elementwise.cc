#include "ixform/storage/element/elementwise.h"

#include <algorithm>
#include <complex>
#include <concepts>
#include <limits>
#include <optional>

#include "absl/strings/numbers.h"
#include "hwy/base.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// float16 is converted with no branch and no call, so that its loops are vectorised.
constexpr uint32_t kHalfRebias = (127 - 15) << 23;

uint32_t IfBelow(int32_t value, int32_t limit, uint32_t below, uint32_t otherwise) {
  const uint32_t mask = (value - limit) >> 31;
  return (below & mask) | (otherwise & ~mask);
}

float FromHalfBits(uint32_t half) {
  const auto size = static_cast<int32_t>(half & 0x7fff);
  const uint32_t normal = (size << 13) + IfBelow(size, 0x7c00, kHalfRebias, 2 * kHalfRebias);
  const auto tiny = std::bit_cast<uint32_t>(static_cast<float>(size) * 0x1p-24F);
  return std::bit_cast<float>(IfBelow(size, 0x400, tiny, normal) | (half & 0x8000) << 16);
}

uint16_t ToHalfBits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const auto size = static_cast<int32_t>(bits & 0x7fffffff);
  // Adding the lowest bit that stays sends a tie to the even neighbour.
  const uint32_t normal = (size - kHalfRebias + 0xfff + (size >> 13 & 1)) >> 13;
  // The last bit of 0.5 is worth the least float16.
  const uint32_t tiny =
      std::bit_cast<uint32_t>(std::abs(value) + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  const uint32_t huge = IfBelow(0x7f800000, size, 0x7e00 | (size >> 13 & 0x3ff), 0x7c00);
  const uint32_t finite = IfBelow(size, std::bit_cast<int32_t>(0x1p-14F), tiny, normal);
  return IfBelow(size, std::bit_cast<int32_t>(0x1p16F), finite, huge) | (bits >> 16 & 0x8000);
}

// Types that are stored in one form and computed in another.
struct Boolean {
  explicit Boolean(bool value = false) : byte(value ? 1 : 0) {}
  uint8_t byte;
};
struct Half {
  explicit Half(float value = 0) : bits(ToHalfBits(value)) {}
  explicit Half(double value) {
    StoreReal({{}, Kind::kFloat, 2}, value, reinterpret_cast<std::byte*>(&bits));
  }
  uint16_t bits = 0;
};
struct Brain {
  explicit Brain(float value = 0) : bits(hwy::BitCastScalar<uint16_t>(hwy::BF16FromF32(value))) {}
  uint16_t bits;
};

bool Widen(Boolean value) { return value.byte != 0; }
float Widen(Half value) { return FromHalfBits(value.bits); }
float Widen(Brain value) { return std::bit_cast<float>(uint32_t{value.bits} << 16); }
auto Widen(auto value) { return value; }

template <typename T>
constexpr bool kIsComplex = requires(T value) { value.imag(); };

template <typename To, typename From>
To Narrow(From value) {
  if constexpr (std::same_as<To, Boolean>) {
    return Boolean(value != From());
  } else if constexpr (kIsComplex<From> && !kIsComplex<To>) {
    return Narrow<To>(value.real());
  } else if constexpr (kIsComplex<To> && !kIsComplex<From>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (std::same_as<To, Brain> ||
                       (std::same_as<To, Half> && !std::same_as<From, double>)) {
    return To(static_cast<float>(value));
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): a number, not text
  }
}

template <typename T>
void Store(T value, std::byte* to) {
  std::memcpy(to, &value, sizeof value);
}

// Calls visit(T()), where T holds an element of `type`. Times are counts.
void WithType(const DataType& type, auto&& visit) {
  const Index size = type.item_size();
  // NOLINTBEGIN(bugprone-branch-clone): it does not see that the types differ.
  switch (type.kind()) {
    case Kind::kBool:
      return visit(Boolean());
    case Kind::kBfloat16:
      return visit(Brain());
    case Kind::kFloat:
      if (size == 2) return visit(Half());
      return size == 4 ? visit(float()) : visit(double());
    case Kind::kComplex:
      return size == 8 ? visit(std::complex<float>()) : visit(std::complex<double>());
    case Kind::kUint:
      if (size <= 2) return size == 1 ? visit(uint8_t()) : visit(uint16_t());
      return size == 4 ? visit(uint32_t()) : visit(uint64_t());
    default:
      if (size <= 2) return size == 1 ? visit(int8_t()) : visit(int16_t());
      return size == 4 ? visit(int32_t()) : visit(int64_t());
  }
  // NOLINTEND(bugprone-branch-clone)
}

// The position of the first value that does not fit, or else `count`.
template <typename From, typename To>
[[gnu::flatten]] Index CastAll(const std::byte* in, std::byte* out, Index count) {
  const auto load = [in](Index i) { return Widen(Load<From>(in + i * sizeof(From))); };
  if constexpr (std::integral<To> && !std::integral<decltype(load(0))>) {
    using Real = decltype(std::real(load(0)));
    // Both are exact. Subtracting 1 may change nothing.
    constexpr auto kLeast = static_cast<Real>(std::numeric_limits<To>::min());
    constexpr auto kPast = static_cast<Real>(Wide{std::numeric_limits<To>::max()} + 1);
    const Real below = std::min(kLeast - 1, std::nextafter(kLeast, -kPast * 2));
    using Flag = hwy::MakeUnsigned<Real>;
    const auto fits = [&](Index i) {
      const Real value = std::real(load(i));
      return (value < kPast ? ~Flag{0} : 0) & (value > below ? ~Flag{0} : 0);
    };
    // A loop that may stop early is not vectorised.
    Flag all_fit = 1;
    for (Index i = 0; i < count; ++i) all_fit &= fits(i);
    if (all_fit == 0) {
      Index first = 0;
      while (fits(first) != 0) ++first;
      return first;
    }
  }
  for (Index i = 0; i < count; ++i) Store(Narrow<To>(load(i)), out + i * sizeof(To));
  return count;
}

// The length of a unit such as "10s", in attoseconds. Months and years have none.
std::optional<Wide> LengthOf(const DataType& time) {
  constexpr std::pair<std::string_view, int> kUnits[] = {
      {"as", 1},   {"fs", 1000}, {"ps", 1000}, {"ns", 1000}, {"us", 1000}, {"ms", 1000},
      {"s", 1000}, {"m", 60},    {"h", 60},    {"D", 24},    {"W", 7}};
  const std::string_view unit = time.unit();
  const size_t digits = std::min(unit.find_first_not_of("0123456789"), unit.size());
  int32_t multiple = 1;
  if (digits > 0 && (!absl::SimpleAtoi(unit.substr(0, digits), &multiple) || multiple == 0))
    return std::nullopt;
  Wide length = multiple;
  for (const auto& [name, factor] : kUnits) {
    length *= factor;
    if (name == unit.substr(digits)) return length;
  }
  return std::nullopt;
}

absl::Status CastTimes(const DataType& from, const std::byte* in, const DataType& to,
                       std::byte* out, Index count) {
  constexpr int64_t kNotATime = std::numeric_limits<int64_t>::min();
  const Wide from_length = LengthOf(from).value_or(1);
  const Wide to_length = LengthOf(to).value_or(1);
  Wide common = from_length;
  for (Wide rest = to_length; rest != 0;) common = std::exchange(rest, common % rest);
  for (Index i = 0; i < count; ++i) {
    const auto value = Load<int64_t>(in + 8 * i);
    Wide scaled = value;
    if (value != kNotATime) {
      const bool overflows = __builtin_mul_overflow(scaled, from_length / common, &scaled);
      scaled = FloorDiv(scaled, to_length / common);
      if (overflows || !FitsIndex(scaled))
        return InvalidArgument("the ", from.name(), " ", value, " is not a value of ", to.name());
    }
    Store(static_cast<int64_t>(scaled), out + 8 * i);
  }
  return absl::OkStatus();
}

// The size of the narrowest real type that NumPy takes to hold `type`, or each part of it.
Index RealSize(const DataType& type) {
  if (type.kind() == Kind::kComplex) return type.item_size() / 2;
  if (type.kind() == Kind::kBfloat16) return 4;
  return IsReal(type) ? type.item_size() : std::min<Index>(2 * type.item_size(), 8);
}

}  // namespace

bool IsNumeric(const DataType& type) {
  return IsReal(type) || IsInteger(type) || type.kind() == Kind::kBool ||
         type.kind() == Kind::kComplex;
}

DataType ResultType(const DataType& a, const DataType& b) {
  if (a == b || b.kind() == Kind::kBool) return a;
  if (a.kind() == Kind::kBool) return b;
  if (IsInteger(a) && IsInteger(b)) {
    if (a.kind() == b.kind()) return a.item_size() > b.item_size() ? a : b;
    const auto signed_size = [](const DataType& type) {
      return type.item_size() * (type.kind() == Kind::kUint ? 2 : 1);
    };
    const Index size = std::max(signed_size(a), signed_size(b));
    return size > 8 ? DataType::Of<double>() : DataType({}, Kind::kInt, size);
  }
  const Index size = std::max(RealSize(a), RealSize(b));
  const bool is_complex = a.kind() == Kind::kComplex || b.kind() == Kind::kComplex;
  return is_complex ? DataType({}, Kind::kComplex, 2 * size) : DataType({}, Kind::kFloat, size);
}

absl::Status CheckCast(const DataType& from, const DataType& to) {
  bool fine = IsNumeric(from) && IsNumeric(to);
  if (IsTime(from) && IsTime(to)) {
    fine = from.kind() == to.kind() && LengthOf(from) && LengthOf(to);
  } else if (IsTime(from) || IsTime(to)) {
    fine = IsInteger(from) || IsNumeric(to);
  }
  if (fine) return absl::OkStatus();
  return InvalidArgument(from.name(), " cannot be converted to ", to.name(), " lazily");
}

absl::Status Cast(const DataType& from, const std::byte* in, const DataType& to, std::byte* out,
                  Index count) {
  if (IsTime(from) && IsTime(to)) return CastTimes(from, in, to, out, count);
  Index done = 0;
  WithType(from, [&]<typename From>(From) {
    WithType(to, [&]<typename To>(To) { done = CastAll<From, To>(in, out, count); });
  });
  if (done == count) return absl::OkStatus();
  const DataType real = from.kind() == Kind::kComplex ? PartOf(from) : from;
  return InvalidArgument("the ", from.name(), " ", LoadReal(real, in + done * from.item_size()),
                         " is not a value of ", to.name());
}

}  // namespace ixform::internal
