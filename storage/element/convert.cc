#include "ixform/storage/element/convert.h"

#include <algorithm>
#include <cmath>

#include "ixform/storage/element/convert_records.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

bool ConvertNumber(const DataType& from, const std::byte* in, const DataType& to, std::byte* out) {
  if (from.kind() == Kind::kComplex || to.kind() == Kind::kComplex) {
    const DataType from_part = from.kind() == Kind::kComplex ? PartOf(from) : from;
    const DataType to_part = to.kind() == Kind::kComplex ? PartOf(to) : to;
    const double imaginary =
        from.kind() == Kind::kComplex ? LoadReal(from_part, in + from_part.item_size()) : 0;
    return ConvertNumber(from_part, in, to_part, out) &&
           (to.kind() == Kind::kComplex ? StoreReal(to_part, imaginary, out + to_part.item_size())
                                        : imaginary == 0);
  }
  if (!IsReal(from) && !IsReal(to)) return StoreInteger(to, LoadInteger(from, in), out);
  const double value = LoadReal(from, in);
  return StoreReal(to, value, out) && std::isinf(value) == std::isinf(LoadReal(to, out));
}

bool StoreText(std::string text, const Array& array, std::byte* out) {
  const DataType& type = array.dtype();
  if (type.is_variable_length()) {
    const std::string_view kept = array.strings()->Keep(text);
    std::memcpy(out, &kept, type.item_size());
    return true;
  }
  if (type.kind() == Kind::kFixedUnicode) {
    const std::u32string wide = DecodeUtf8(text);
    if (EncodeUtf8(wide) != text) return false;
    text.assign(reinterpret_cast<const char*>(wide.data()), 4 * wide.size());
  }
  if (std::ssize(text) > type.item_size()) return false;
  text.resize(type.item_size());
  std::memcpy(out, text.data(), text.size());
  return true;
}

}  // namespace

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

absl::StatusOr<Array> Convert(const ConstArrayRef& values, const DataType& to) {
  if (!values.dtype.fields().empty() && !to.fields().empty()) return ConvertRecords(values, to);
  const DataType& from = values.dtype;
  if (IsNumeric(from) ? !IsNumeric(to) : !IsText(from) || !IsText(to)) {
    return InvalidArgument(from.name(), " cannot be converted to ", to.name());
  }
  IXFORM_ASSIGN_OR_RETURN(Array converted, Array::Allocate(to, values.shape));
  RankVector<Index> position(values.shape.size(), 0);
  for (Index i = 0, count = converted.num_elements(); i < count;
       ++i, Advance(absl::MakeSpan(position), values.shape)) {
    const std::byte* in = values.data + Dot(position, values.byte_strides);
    std::byte* out = converted.data() + i * to.item_size();
    if (IsText(from) ? StoreText(TextOf(from, in), converted, out)
                     : ConvertNumber(from, in, to, out))
      continue;
    return InvalidArgument("the ", from.name(), " at ", Tuple(position), " is not a value of ",
                           to.name());
  }
  return converted;
}

}  // namespace ixform::internal
