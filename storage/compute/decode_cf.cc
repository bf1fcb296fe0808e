// Unpacks values by the CF conventions, with the types and the order of operations that xarray has.

#include <cmath>

#include "absl/strings/escaping.h"
#include "ixform/storage/compute/converted.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/derived.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

absl::StatusOr<std::vector<double>> NumbersOf(const Attribute& attribute) {
  std::vector<double> numbers;
  // A value that is no list iterates as a list of one, and null as an empty one.
  for (const Json& entry : attribute.value) {
    std::string bytes;
    if (const std::optional<double> number = ToReal(entry)) {
      numbers.push_back(*number);
    } else if (absl::Base64Unescape(ToText(entry), &bytes) && bytes.size() == sizeof(double)) {
      // This is how xarray writes a float's _FillValue in Zarr 3.
      numbers.push_back(Load<double>(bytes.data()));
    } else {
      return InvalidArgument("the attribute ", attribute.name, " is ", Brief(attribute.value),
                             ", which is not a number");
    }
  }
  return numbers;
}

// scale_factor or add_offset.
struct Coefficient {
  double value;
  DataType dtype;
  bool is_typed;  // Otherwise it came from JSON, and acts as a number does in Python.
};

absl::StatusOr<std::optional<Coefficient>> FindCoefficient(const SourceInfo& info,
                                                           std::string_view name) {
  const Attribute attribute = FindAttribute(info, name);
  IXFORM_ASSIGN_OR_RETURN(const std::vector<double> numbers, NumbersOf(attribute));
  if (numbers.empty()) return std::nullopt;
  if (numbers.size() > 1)
    return InvalidArgument("the attribute ", name, " has ", numbers.size(), " values, not one");
  const DataType plain = attribute.value.front().is_number_integer() ? DataType::Of<int64_t>()
                                                                     : DataType::Of<double>();
  return Coefficient{numbers[0], attribute.dtype.value_or(plain), attribute.dtype.has_value()};
}

DataType UnpackedType(const DataType& packed, const std::optional<Coefficient>& scale,
                      const std::optional<Coefficient>& offset, bool masks) {
  if (packed.kind() == Kind::kComplex) return packed;
  if (offset) {
    const bool is_single = scale && scale->dtype == DataType::Of<float>() &&
                           offset->dtype == scale->dtype &&
                           !(IsInteger(packed) && packed.item_size() == 4);
    return is_single ? DataType::Of<float>() : DataType::Of<double>();
  }
  if (scale) {
    const bool fits = IsReal(scale->dtype) || (IsInteger(packed) && !masks);
    return fits ? scale->dtype : DataType::Of<double>();
  }
  if (IsReal(packed) || !masks) return packed;
  return packed.item_size() <= 2 ? DataType::Of<float>() : DataType::Of<double>();
}

// The stored values that mean "missing", as they are once the elements have the type `packed`.
absl::StatusOr<std::vector<double>> FindFills(const SourceInfo& info, const DataType& packed) {
  std::vector<double> fills;
  for (const std::string_view name : {"_FillValue", "missing_value"}) {
    IXFORM_ASSIGN_OR_RETURN(const std::vector<double> numbers,
                            NumbersOf(FindAttribute(info, name)));
    for (double fill : numbers) {
      if (std::isnan(fill)) continue;
      std::byte element[sizeof(double)];
      if (IsReal(packed)) {
        StoreReal(packed, fill, element);
        if (std::isinf(LoadReal(packed, element)) != std::isinf(fill)) continue;
        fill = LoadReal(packed, element);
      } else if (name == "_FillValue" && packed != info.dtype &&
                 StoreReal(info.dtype, fill, element)) {
        fill = LoadReal(packed, element);
      }
      fills.push_back(fill);
    }
  }
  return fills;
}

absl::Status ApplyInPlace(Conversion& conversion, Operation operation, const Coefficient& number) {
  const DataType dtype = conversion.info().dtype;
  if (number.is_typed) IXFORM_RETURN_IF_ERROR(conversion.CastTo(ResultType(dtype, number.dtype)));
  IXFORM_RETURN_IF_ERROR(IsInteger(conversion.info().dtype) && std::abs(number.value) < 0x1p63
                             ? conversion.Apply(operation, static_cast<int64_t>(number.value))
                             : conversion.Apply(operation, number.value));
  return conversion.CastTo(dtype);
}

absl::StatusOr<View> Decode(const View& view) {
  const SourceInfo& info = view.info();
  if (info.mixed_packing) {
    return InvalidArgument(
        "the joined arrays are packed differently: apply decode_cf to each before joining them");
  }
  if (FindPackingDifference(info, SourceInfo()).empty() || !IsNumeric(info.dtype) ||
      info.dtype.kind() == Kind::kBool)
    return view.Select(Ellipsis());
  DataType packed = info.dtype;
  if (const std::string sign = ToText(FindAttribute(info, "_Unsigned").value);
      IsInteger(packed) && (sign == "true" || sign == "false")) {
    packed = {{}, sign == "true" ? Kind::kUint : Kind::kInt, packed.item_size()};
  }
  IXFORM_ASSIGN_OR_RETURN(const auto scale, FindCoefficient(info, "scale_factor"));
  IXFORM_ASSIGN_OR_RETURN(const auto offset, FindCoefficient(info, "add_offset"));
  IXFORM_ASSIGN_OR_RETURN(const std::vector<double> fills, FindFills(info, packed));
  const bool fills_with_nan = IsReal(packed) && fills.empty() &&
                              !(FindAttribute(info, "_FillValue").value.is_null() &&
                                FindAttribute(info, "missing_value").value.is_null());

  IXFORM_ASSIGN_OR_RETURN(Conversion conversion, Conversion::From(view, "decode_cf"));
  IXFORM_RETURN_IF_ERROR(conversion.CastTo(packed));
  if (!fills_with_nan)
    IXFORM_RETURN_IF_ERROR(conversion.CastTo(UnpackedType(packed, scale, offset, !fills.empty())));
  for (const double fill : fills) IXFORM_RETURN_IF_ERROR(conversion.Apply(Operation::kMask, fill));
  if (scale) IXFORM_RETURN_IF_ERROR(ApplyInPlace(conversion, Operation::kMultiply, *scale));
  if (offset) IXFORM_RETURN_IF_ERROR(ApplyInPlace(conversion, Operation::kAdd, *offset));
  for (const std::string_view name : kPackingAttributes) EraseAttribute(conversion.info(), name);
  if (IsReal(conversion.info().dtype)) conversion.info().fill_value = "NaN";
  return std::move(conversion).Finish();
}

}  // namespace
}  // namespace internal

absl::StatusOr<View> View::DecodeCf() const {
  return internal::NoThrow([&] {
    absl::StatusOr<View> decoded = internal::Decode(*this);
    return info().location.empty() ? decoded : internal::At(std::move(decoded), info().location);
  });
}

}  // namespace ixform
