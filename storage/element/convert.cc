#include "ixform/storage/element/convert.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "ixform/storage/element/convert_records.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/status.h"
#include "utf8.h"

namespace ixform::internal {
namespace {

// So many elements, and the copy that checks them, stay in the processor's first cache.
constexpr Index kCheckedAtOnce = 1024;
constexpr Index kWidestNumber = 16;

constexpr std::string_view kIsNotAValue = " is not a value of ";

DataType RealPartOf(const DataType& type) {
  return type.kind() == Kind::kComplex ? PartOf(type) : type;
}

bool MayRoundTo(const DataType& type) { return IsReal(RealPartOf(type)); }

// Whether the number that Cast made of `in` has lost nothing but by rounding.
bool HasSurvived(const DataType& from, const std::byte* in, const DataType& to,
                 const std::byte* out) {
  if (from.kind() == Kind::kComplex || to.kind() == Kind::kComplex) {
    const DataType from_part = RealPartOf(from);
    const DataType to_part = RealPartOf(to);
    if (!HasSurvived(from_part, in, to_part, out)) return false;
    if (from.kind() != Kind::kComplex) return true;
    in += from_part.item_size();
    if (to.kind() != Kind::kComplex) return LoadReal(from_part, in) == 0;
    return HasSurvived(from_part, in, to_part, out + to_part.item_size());
  }
  if (IsReal(to)) return std::isinf(LoadReal(from, in)) == std::isinf(LoadReal(to, out));
  if (IsReal(from)) return LoadReal(from, in) == LoadReal(to, out);
  return LoadInteger(from, in) == LoadInteger(to, out);
}

bool HasNegative(const DataType& type, const std::byte* values, Index count) {
  if (type.kind() != Kind::kInt && !IsTime(type)) return false;
  const Index size = type.item_size();
  std::byte signs{};
  for (Index i = 1; i <= count; ++i) signs |= values[i * size - 1];
  return (signs & std::byte{0x80}) != std::byte{0};
}

// For types that are narrower than double.
bool HasInfinity(const DataType& type, const std::byte* values, Index count, std::byte* scratch) {
  const DataType real = RealPartOf(type);
  count *= type.item_size() / real.item_size();
  if (!Cast(real, values, DataType::Of<float>(), scratch, count).ok()) return true;
  int found = 0;
  for (Index i = 0; i < count; ++i)
    found |= std::abs(Load<float>(scratch + 4 * i)) > std::numeric_limits<float>::max() ? 1 : 0;
  return found != 0;
}

// A test in the vector kernels, which may doubt numbers that are fine, such as -0.0 for an integer.
bool HaveSurelySurvived(const DataType& from, const std::byte* in, const DataType& to,
                        const std::byte* out, Index count) {
  std::byte scratch[kCheckedAtOnce * kWidestNumber];
  if (MayRoundTo(to)) {
    if (from.kind() == Kind::kComplex && to.kind() != Kind::kComplex) return false;
    const Index size = RealPartOf(to).item_size();
    return size == 8 || (size == 4 && RealPartOf(from) != DataType::Of<double>()) ||
           !HasInfinity(to, out, count, scratch);
  }
  if (!Cast(to, out, from, scratch, count).ok()) return false;
  if (std::memcmp(scratch, in, count * from.item_size()) != 0) return false;
  // A change of sign alone comes back as it was.
  if (from.kind() == Kind::kUint) return !HasNegative(to, out, count);
  return to.kind() != Kind::kUint || !HasNegative(from, in, count);
}

// How many come through before the first that is lost.
Index ConvertNumbers(const DataType& from, const std::byte* in, const DataType& to, std::byte* out,
                     Index count) {
  if (Cast(from, in, to, out, count).ok() && HaveSurelySurvived(from, in, to, out, count))
    return count;
  for (Index i = 0; i < count; ++i, in += from.item_size(), out += to.item_size()) {
    if (!Cast(from, in, to, out, 1).ok()) return i;
    const bool is_kept =
        IsTime(from) ? HaveSurelySurvived(from, in, to, out, 1) : HasSurvived(from, in, to, out);
    if (!is_kept) return i;
  }
  return count;
}

// Where only one side has fields, the other is taken as the bytes of its records.
bool AreSameBytes(const DataType& from, const DataType& to) {
  return from.kind() == Kind::kRecord && to.kind() == Kind::kRecord &&
         from.item_size() == to.item_size() && (from.fields().empty() || to.fields().empty());
}

bool IsUnicode(const DataType& type) {
  return type.kind() == Kind::kString || type.kind() == Kind::kFixedUnicode;
}

bool HasOnlyCharacters(const DataType& fixed_unicode, const std::byte* element) {
  for (Index at = 0; at < fixed_unicode.item_size(); at += 4) {
    const auto code = Load<uint32_t>(element + at);
    if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return false;
  }
  return true;
}

bool ConvertText(const DataType& from, const std::byte* in, const Array& array, std::byte* out) {
  const DataType& to = array.dtype();
  if (from.kind() == Kind::kFixedUnicode && !HasOnlyCharacters(from, in)) return false;
  std::string text = TextOf(from, in);
  if (IsUnicode(to) && !utf8::is_valid(text.begin(), text.end())) return false;
  if (to.is_variable_length()) {
    const std::string_view kept = array.strings()->Keep(text);
    std::memcpy(out, &kept, to.item_size());
    return true;
  }
  // It would be taken for padding.
  if (text.ends_with('\0')) return false;
  if (to.kind() == Kind::kFixedUnicode) {
    std::u32string wide;
    utf8::unchecked::utf8to32(text.begin(), text.end(), std::back_inserter(wide));
    text.assign(reinterpret_cast<const char*>(wide.data()), 4 * wide.size());
  }
  if (std::ssize(text) > to.item_size()) return false;
  text.resize(to.item_size());
  std::memcpy(out, text.data(), text.size());
  return true;
}

Index ConvertTexts(const DataType& from, const std::byte* in, const Array& array, std::byte* out,
                   Index count) {
  for (Index i = 0; i < count; ++i) {
    if (!ConvertText(from, in + i * from.item_size(), array, out + i * array.dtype().item_size()))
      return i;
  }
  return count;
}

// The elements from number `first` on in C order. They are copied unless they already lie so.
const std::byte* DenseStretch(const ConstArrayRef& values, Index first, Index count,
                              std::vector<std::byte>& scratch) {
  const Index size = values.dtype.item_size();
  if (values.byte_strides == ContiguousStrides(values.shape, size))
    return values.data + first * size;
  scratch.resize(count * size);
  RankVector<Index> position = PositionOf(first, values.shape);
  for (Index i = 0; i < count; ++i, Advance(absl::MakeSpan(position), values.shape))
    std::memcpy(&scratch[i * size], values.data + Dot(position, values.byte_strides), size);
  return scratch.data();
}

}  // namespace

RankVector<Index> PositionOf(Index flat, IndexSpan shape) {
  RankVector<Index> position(shape.size());
  for (size_t d = shape.size(); d-- > 0; flat /= shape[d]) position[d] = flat % shape[d];
  return position;
}

absl::Status WithPosition(const absl::Status& refusal, IndexSpan position) {
  if (position.empty()) return refusal;
  std::string message(refusal.message());
  const size_t verb = message.rfind(kIsNotAValue);
  if (verb == std::string::npos) return At(refusal, "at ", Tuple(position));
  return InvalidArgument(message.insert(verb, " at " + Tuple(position)));
}

bool IsText(const DataType& dtype) {
  return dtype.is_variable_length() || dtype.kind() == Kind::kFixedBytes ||
         dtype.kind() == Kind::kFixedUnicode;
}

std::string TextOf(const DataType& dtype, const std::byte* element) {
  if (dtype.is_variable_length()) return std::string(Load<std::string_view>(element));
  std::string text(reinterpret_cast<const char*>(element), dtype.item_size());
  if (dtype.kind() == Kind::kFixedUnicode) {
    std::u32string wide(text.size() / 4, 0);
    std::memcpy(wide.data(), element, text.size());
    text = EncodeUtf8(wide);
  }
  return text.substr(0, text.find_last_not_of('\0') + 1);
}

std::string NameElement(const DataType& dtype, const std::byte* element) {
  constexpr size_t kLongestShown = 40;
  std::string type = absl::StrCat("the ", dtype.name());
  if (IsReal(dtype)) return absl::StrFormat("%s %.15g", type, LoadReal(dtype, element));
  if (dtype.kind() == Kind::kUint)
    return absl::StrCat(type, " ", static_cast<uint64_t>(LoadInteger(dtype, element)));
  if (dtype.kind() == Kind::kInt)
    return absl::StrCat(type, " ", static_cast<int64_t>(LoadInteger(dtype, element)));
  if (!IsText(dtype) || (dtype.kind() == Kind::kFixedUnicode && !HasOnlyCharacters(dtype, element)))
    return type;
  const std::string text = TextOf(dtype, element);
  return absl::StrCat(type, " \"", absl::CHexEscape(text.substr(0, kLongestShown)),
                      text.size() > kLongestShown ? "...\"" : "\"");
}

absl::Status CheckConvertible(const DataType& from, const DataType& to) {
  bool fine = from == to || AreSameBytes(from, to) || (IsText(from) && IsText(to));
  if (!from.fields().empty() && !to.fields().empty()) {
    fine = std::ranges::equal(from.fields(), to.fields(), {}, &DataType::Field::shape,
                              &DataType::Field::shape);
  } else if (IsNumeric(from) || (IsTime(from) && IsTime(to))) {
    fine = fine || CheckCast(from, to).ok();
  }
  if (fine) return absl::OkStatus();
  return InvalidArgument(from.full_name(), " cannot be converted to ", to.full_name());
}

absl::StatusOr<Array> Convert(const ConstArrayRef& values, const DataType& to, Naming naming) {
  const DataType& from = values.dtype;
  IXFORM_RETURN_IF_ERROR(CheckConvertible(from, to));
  if (!from.fields().empty() && !to.fields().empty()) return ConvertRecords(values, to);
  const bool keeps_bytes = (from == to && !to.is_variable_length()) || AreSameBytes(from, to);
  IXFORM_ASSIGN_OR_RETURN(Array converted, Array::Allocate(to, values.shape));
  std::vector<std::byte> scratch;
  for (Index first = 0, total = converted.num_elements(); first < total; first += kCheckedAtOnce) {
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    const Index count = std::min(kCheckedAtOnce, total - first);
    const std::byte* in = DenseStretch(values, first, count, scratch);
    std::byte* out = converted.data() + first * to.item_size();
    if (keeps_bytes) {
      std::memcpy(out, in, count * to.item_size());
      continue;
    }
    const Index done = IsText(from) ? ConvertTexts(from, in, converted, out, count)
                                    : ConvertNumbers(from, in, to, out, count);
    if (done == count) continue;
    absl::Status refusal =
        InvalidArgument(NameElement(from, in + done * from.item_size()), kIsNotAValue, to.name());
    if (naming == Naming::kValueOnly) return refusal;
    return WithPosition(refusal, PositionOf(first + done, values.shape));
  }
  return converted;
}

}  // namespace ixform::internal
