#include "ixform/storage/element/numbers.h"

#include <cmath>
#include <cstdint>
#include <iterator>

#include "hwy/base.h"
#include "utf8/checked.h"
#include "utf8/unchecked.h"

namespace ixform::internal {
namespace {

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
  if (type.kind() == Kind::kBfloat16) return hwy::F32FromBF16(Load<hwy::bfloat16_t>(from));
  if (type.item_size() == 2) return hwy::F32FromF16(Load<hwy::float16_t>(from));
  return type.item_size() == 4 ? Load<float>(from) : Load<double>(from);
}

bool StoreReal(const DataType& type, double value, std::byte* to) {
  if (!IsReal(type)) {
    return std::abs(value) < 0x1p65 && StoreInteger(type, static_cast<Wide>(value), to) &&
           std::trunc(value) == value;
  }
  const auto store = [to](auto narrow) { std::memcpy(to, &narrow, sizeof narrow); };
  if (type.kind() == Kind::kBfloat16) {
    store(hwy::BF16FromF64(value));
  } else if (type.item_size() == 2) {
    store(hwy::F16FromF64(value));
  } else if (type.item_size() == 4) {
    store(static_cast<float>(value));
  } else {
    store(value);
  }
  return true;
}

std::u32string DecodeUtf8(std::string_view text) {
  std::string valid;
  utf8::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
  std::u32string wide;
  utf8::unchecked::utf8to32(valid.begin(), valid.end(), std::back_inserter(wide));
  return wide;
}

std::string EncodeUtf8(std::u32string_view text) {
  std::string encoded;
  for (const char32_t code : text) {
    const bool is_character = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    utf8::unchecked::append(is_character ? code : 0xfffd, std::back_inserter(encoded));
  }
  return encoded;
}

}  // namespace ixform::internal
