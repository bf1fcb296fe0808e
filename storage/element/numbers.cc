#include "ixform/storage/element/numbers.h"

#include <algorithm>
#include <cmath>
#include <codecvt>
#include <cstdint>
#include <limits>
#include <locale>

namespace ixform::internal {
namespace {

// float16 and bfloat16 differ only in how they share 15 bits between exponent and fraction.
int FractionBits(const DataType& type) { return type.kind() == Kind::kBfloat16 ? 7 : 10; }
int ExponentBias(int fraction_bits) { return (1 << (14 - fraction_bits)) - 1; }

double FromHalf(uint16_t bits, int fraction_bits) {
  const int bias = ExponentBias(fraction_bits);
  const int exponent = (bits & 0x7fff) >> fraction_bits;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  double size = std::ldexp(fraction + (exponent > 0 ? 1 << fraction_bits : 0),
                           std::max(exponent, 1) - bias - fraction_bits);
  if (exponent == 2 * bias + 1) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -size : size;
}

uint16_t ToHalf(double value, int fraction_bits) {
  const int bias = ExponentBias(fraction_bits);
  const int infinity = (2 * bias + 1) << fraction_bits;
  int bits = std::isnan(value) ? infinity | 1 << (fraction_bits - 1) : infinity;
  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    // A fraction that rounds up to 2 carries into the exponent, as it should.
    const auto scaled =
        static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
    bits = std::min(infinity, ((exponent + bias - 1) << fraction_bits) + scaled);
  }
  return static_cast<uint16_t>(bits | (std::signbit(value) ? 0x8000 : 0));
}

bool IsSigned(const DataType& type) { return type.kind() == Kind::kInt || IsTime(type); }

}  // namespace

Wide LoadInteger(const DataType& type, const std::byte* from) {
  const int unused_bits = 64 - 8 * static_cast<int>(type.item_size());
  uint64_t bits = 0;
  std::memcpy(&bits, from, type.item_size());
  return IsSigned(type) ? Wide{static_cast<int64_t>(bits << unused_bits) >> unused_bits}
                        : Wide{bits};
}

bool StoreInteger(const DataType& type, Wide value, std::byte* to) {
  std::memcpy(to, &value, type.item_size());
  return LoadInteger(type, to) == value && (type.kind() != Kind::kBool || value <= 1);
}

double LoadReal(const DataType& type, const std::byte* from) {
  if (!IsReal(type)) return static_cast<double>(LoadInteger(type, from));
  if (type.item_size() == 2) return FromHalf(Load<uint16_t>(from), FractionBits(type));
  return type.item_size() == 4 ? Load<float>(from) : Load<double>(from);
}

bool StoreReal(const DataType& type, double value, std::byte* to) {
  if (!IsReal(type)) {
    return std::abs(value) < 0x1p65 && StoreInteger(type, static_cast<Wide>(value), to) &&
           std::trunc(value) == value;
  }
  const auto store = [to](auto narrow) { std::memcpy(to, &narrow, sizeof narrow); };
  if (type.item_size() == 2) store(ToHalf(value, FractionBits(type)));
  if (type.item_size() == 4) store(static_cast<float>(value));
  if (type.item_size() == 8) store(value);
  return true;
}

// Deprecated, but the standard library has nothing else that does this.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
using Utf8Converter = std::wstring_convert<std::codecvt_utf8<char32_t>, char32_t>;

std::u32string DecodeUtf8(std::string_view text) {
  return Utf8Converter("", U"\uFFFD").from_bytes(text.data(), text.data() + text.size());
}

std::string EncodeUtf8(std::u32string_view text) {
  return Utf8Converter("\uFFFD").to_bytes(text.data(), text.data() + text.size());
}

}  // namespace ixform::internal
