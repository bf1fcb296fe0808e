#include "ixform/storage/element/numbers.h"

#include <cmath>
#include <cstdint>
#include <filesystem>

#include "hwy/base.h"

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

// A path is the one thing in the standard library that converts between the two, in any locale.
std::u32string DecodeUtf8(std::string_view text) {
  try {
    return std::filesystem::path(std::u8string(text.begin(), text.end())).u32string();
  } catch (const std::filesystem::filesystem_error&) {
    return U"\uFFFD";
  }
}

std::string EncodeUtf8(std::u32string_view text) {
  try {
    const std::u8string encoded = std::filesystem::path(text).u8string();
    return {encoded.begin(), encoded.end()};
  } catch (const std::filesystem::filesystem_error&) {
    return "\uFFFD";
  }
}

}  // namespace ixform::internal
