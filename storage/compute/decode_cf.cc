// Unpacks values by the CF conventions, with the types and the order of operations that xarray has.

#include <cmath>

#include "ixform/storage/compute/expression.h"
#include "ixform/storage/compute/steps.h"
#include "ixform/storage/element/elementwise.h"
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

using Unpacked = absl::StatusOr<Expression::Value>;

// As NumPy's *= and +=, which keep the type.
Unpacked ApplyInPlace(Expression& expression, Ufunc function, const Expression::Value& before,
                      const Coefficient& coefficient) {
  const DataType dtype =
      coefficient.is_typed ? ResultType(before.dtype, coefficient.dtype) : before.dtype;
  const bool is_whole = IsInteger(dtype) && std::abs(coefficient.value) < 0x1p63;
  IXFORM_ASSIGN_OR_RETURN(
      const Expression::Value number,
      expression.Constant(is_whole ? Operand(static_cast<int64_t>(coefficient.value))
                                   : Operand(coefficient.value)));
  IXFORM_ASSIGN_OR_RETURN(Expression::Value value, expression.Cast(before, dtype));
  IXFORM_ASSIGN_OR_RETURN(value, expression.Call(function, {value, number}));
  return expression.Cast(value, before.dtype);
}

absl::StatusOr<View> Decode(const View& view) {
  // One band of an image may have a packing of its own.
  const SourceInfo info = DeriveInfo(view, "");
  IXFORM_ASSIGN_OR_RETURN(const Encoding encoding, FindEncoding(info));
  // A scale of 1 still gives the values its type.
  if (!encoding.scale && !encoding.offset && encoding.FindDifference({}).empty()) return view;
  DataType packed = info.dtype;
  if (encoding.is_unsigned)
    packed = {{}, *encoding.is_unsigned ? Kind::kUint : Kind::kInt, packed.item_size()};
  const std::optional<Coefficient>& scale = encoding.scale;
  const std::optional<Coefficient>& offset = encoding.offset;
  const std::vector<double> fills = FindFills(encoding, info.dtype, packed);
  const bool fills_with_nan = IsReal(packed) && fills.empty() && !encoding.missing().is_null();

  Expression expression;
  IXFORM_ASSIGN_OR_RETURN(Expression::Value value, expression.Input(view));
  IXFORM_ASSIGN_OR_RETURN(value, expression.Cast(value, packed));
  IXFORM_ASSIGN_OR_RETURN(
      value,
      expression.Cast(
          value, fills_with_nan ? packed : UnpackedType(packed, scale, offset, !fills.empty())));
  for (const double fill : fills) {
    IXFORM_ASSIGN_OR_RETURN(const Expression::Value number, expression.Constant(fill));
    IXFORM_ASSIGN_OR_RETURN(value, expression.Mask(value, number));
  }
  if (scale) {
    IXFORM_ASSIGN_OR_RETURN(value, ApplyInPlace(expression, Ufunc::kMultiply, value, *scale));
  }
  if (offset) {
    IXFORM_ASSIGN_OR_RETURN(value, ApplyInPlace(expression, Ufunc::kAdd, value, *offset));
  }
  SourceInfo decoded = DescribeComputed(view, "decode_cf");
  if (IsReal(value.dtype)) decoded.fill_value = "NaN";
  return std::move(expression).Finish(value, std::move(decoded), {"decode_cf", nullptr, {view}});
}

}  // namespace
}  // namespace internal

absl::StatusOr<View> View::Raw() const {
  IXFORM_ASSIGN_OR_RETURN(const View view, Select(Ellipsis()));
  SourceInfo raw = internal::DeriveInfo(view, "raw");
  Encoding::EraseFrom(raw.attributes);
  raw.writable = info().writable;
  raw.read_only_reason = info().read_only_reason;
  raw.mixed_packing = false;
  raw.is_raw = true;
  return internal::Relabel(view, std::move(raw), {"raw", nullptr, {view}});
}

absl::StatusOr<View> View::DecodeCf() const {
  IXFORM_ASSIGN_OR_RETURN(const View view, Select(Ellipsis()));
  return internal::NoThrow([&] {
    absl::StatusOr<View> decoded = internal::Decode(view);
    return info().location.empty() ? decoded : internal::At(std::move(decoded), info().location);
  });
}

}  // namespace ixform
