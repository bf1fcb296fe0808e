// Unpacks values by the CF conventions, with the types and the order of operations that xarray has.

#include <cmath>

#include "ixform/storage/compute/converted.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/full.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

using Coefficient = Encoding::Coefficient;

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
std::vector<double> FindFills(const Encoding& encoding, const DataType& stored,
                              const DataType& packed) {
  std::vector<double> fills;
  const auto add = [&](double fill, bool has_stored_type) {
    if (std::isnan(fill)) return;
    std::byte element[sizeof(double)];
    if (IsReal(packed)) {
      StoreReal(packed, fill, element);
      if (std::isinf(LoadReal(packed, element)) != std::isinf(fill)) return;
      fill = LoadReal(packed, element);
    } else if (has_stored_type && packed != stored && StoreReal(stored, fill, element)) {
      fill = LoadReal(packed, element);
    }
    fills.push_back(fill);
  };
  if (!encoding.fill.is_null()) add(encoding.fill.get<double>(), true);
  for (const Json& missing : encoding.also_missing) add(missing.get<double>(), false);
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
  IXFORM_ASSIGN_OR_RETURN(const Encoding encoding, info.encoding());
  if (encoding.FindDifference({}).empty()) return view.Select(Ellipsis());
  DataType packed = info.dtype;
  if (encoding.is_unsigned)
    packed = {{}, *encoding.is_unsigned ? Kind::kUint : Kind::kInt, packed.item_size()};
  const std::optional<Coefficient>& scale = encoding.scale;
  const std::optional<Coefficient>& offset = encoding.offset;
  const std::vector<double> fills = FindFills(encoding, info.dtype, packed);
  const bool fills_with_nan = IsReal(packed) && fills.empty() && !encoding.missing().is_null();

  IXFORM_ASSIGN_OR_RETURN(Conversion conversion, Conversion::From(view, "decode_cf"));
  IXFORM_RETURN_IF_ERROR(conversion.CastTo(packed));
  if (!fills_with_nan)
    IXFORM_RETURN_IF_ERROR(conversion.CastTo(UnpackedType(packed, scale, offset, !fills.empty())));
  for (const double fill : fills) IXFORM_RETURN_IF_ERROR(conversion.Apply(Operation::kMask, fill));
  if (scale) IXFORM_RETURN_IF_ERROR(ApplyInPlace(conversion, Operation::kMultiply, *scale));
  if (offset) IXFORM_RETURN_IF_ERROR(ApplyInPlace(conversion, Operation::kAdd, *offset));
  Encoding::EraseFrom(conversion.info().attributes);
  if (IsReal(conversion.info().dtype)) conversion.info().fill_value = "NaN";
  return std::move(conversion).Finish();
}

}  // namespace
}  // namespace internal

absl::StatusOr<View> View::Raw() const {
  IXFORM_ASSIGN_OR_RETURN(const View view, Select(Ellipsis()));
  SourceInfo raw = internal::DeriveInfo(view, "raw");
  Encoding::EraseFrom(raw.attributes);
  raw.mixed_packing = false;
  return internal::Relabel(view, std::move(raw));
}

absl::StatusOr<View> View::DecodeCf() const {
  return internal::NoThrow([&] {
    absl::StatusOr<View> decoded = internal::Decode(*this);
    return info().location.empty() ? decoded : internal::At(std::move(decoded), info().location);
  });
}

}  // namespace ixform
