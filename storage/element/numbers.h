// Elements as numbers, for the rare places that look at values: fill values, filters and printing.

#pragma once

#include <bit>
#include <cstddef>
#include <cstring>
#include <string>

#include "ixform/storage/data_type.h"
#include "ixform/transform/internal/arithmetic.h"

namespace ixform::internal {

static_assert(std::endian::native == std::endian::little, "ixform needs a little-endian machine");

using Kind = DataType::Kind;

template <typename T>
T Load(const void* from) {
  T value;
  std::memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
}

// Calls `body` with a zero of the unsigned type that has this size.
void WithUnsigned(Index size, auto&& body) {
  if (size == 1) body(uint8_t{});
  if (size == 2) body(uint16_t{});
  if (size == 4) body(uint32_t{});
  if (size == 8) body(uint64_t{});
}

inline bool IsReal(const DataType& type) {
  return type.kind() == Kind::kFloat || type.kind() == Kind::kBfloat16;
}
inline bool IsInteger(const DataType& type) {
  return type.kind() == Kind::kInt || type.kind() == Kind::kUint;
}
inline bool IsTime(const DataType& type) {
  return type.kind() == Kind::kDatetime || type.kind() == Kind::kTimedelta;
}

// The type of each half of a complex number.
inline DataType PartOf(const DataType& complex) {
  return {{}, Kind::kFloat, complex.item_size() / 2};
}

// The size of the pieces whose bytes a change of byte order reverses.
int SwapUnit(const DataType& type);

// NumPy's type string, such as "<f4".
std::string TypeString(const DataType& type, bool big_endian = false);

// For bool, integers and times. A store wraps around, and says whether the value fitted.
Wide LoadInteger(const DataType& type, const std::byte* from);
bool StoreInteger(const DataType& type, Wide value, std::byte* to);

// For those and the real types. A store rounds to a real type. To any other it says whether the
// value is a whole number that fits.
double LoadReal(const DataType& type, const std::byte* from);
bool StoreReal(const DataType& type, double value, std::byte* to);

// Between UTF-8 and UTF-32. Each invalid sequence becomes U+FFFD.
std::u32string DecodeUtf8(std::string_view text);
std::string EncodeUtf8(std::u32string_view text);

}  // namespace ixform::internal
