#include "ixform/storage/view/full.h"

#include "ixform/storage/element/convert.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/derived.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

class RelabelledSource final : public DerivedSource {
 public:
  using DerivedSource::DerivedSource;

  Forwarding forwarding() const override {
    return info().writable || info().is_raw ? Forwarding::kReadsAndWrites : Forwarding::kReads;
  }

  Recipe Describe(absl::Span<const size_t> needed) const override {
    Recipe recipe = DerivedSource::Describe(needed);
    if (!recipe.kind.empty()) return recipe;
    return {.kind = "described", .members = {members()[0]}, .description = info()};
  }
};

absl::StatusOr<View> ViewOfCopy(const ConstArrayRef& values) {
  IXFORM_ASSIGN_OR_RETURN(const View view, FromArray(values));
  IXFORM_ASSIGN_OR_RETURN(const Array copy, view.Read());
  return ConstantView(copy);
}

absl::StatusOr<View> BroadcastArray(const Array& values, const IndexDomain& domain) {
  const int skipped = domain.rank() - static_cast<int>(values.shape().size());
  if (skipped < 0) {
    return InvalidArgument("the shape ", Tuple(values.shape()), " does not broadcast to ",
                           Tuple(domain.shape()));
  }
  RankVector<OutputMap> maps;
  for (int d = skipped; d < domain.rank(); ++d) {
    const Index size = values.shape()[d - skipped];
    if (size != 1 && size != domain[d].interval.size()) {
      return InvalidArgument(size, " values do not broadcast to ", NameDimension(domain, d),
                             ", which has size ", domain[d].interval.size());
    }
    maps.push_back(size == 1 ? OutputMap::Constant(0) : OutputMap::Strided(d));
  }
  IXFORM_ASSIGN_OR_RETURN(const IndexTransform transform, IndexTransform::Create(domain, maps));
  IXFORM_ASSIGN_OR_RETURN(const View view, ConstantView(values));
  return view.Apply(transform);
}

}  // namespace

absl::StatusOr<View> ConstantView(const Array& values) {
  return FromArray(ConstArrayRef(values.ref()), std::make_shared<Array>(values));
}

absl::StatusOr<Array> OperandAs(const Operand& operand, const DataType& dtype) {
  IXFORM_ASSIGN_OR_RETURN(const View view, operand.internal_view());
  IXFORM_ASSIGN_OR_RETURN(Array values, view.Read());
  const DataType& from = values.dtype();
  if (from == dtype) return values;
  const bool is_number = operand.internal_is_number();
  // Unlike an array of integers, a number does not wrap.
  if (IsText(from) || (is_number && IsInteger(from) && IsInteger(dtype)))
    return Convert(values.ref(), dtype);
  IXFORM_ASSIGN_OR_RETURN(Array converted, Array::Allocate(dtype, values.shape()));
  if (is_number && !IsNumeric(dtype) && LoadReal(from, values.data()) == 0) {
    if (!dtype.is_variable_length()) std::memset(converted.data(), 0, dtype.item_size());
    return converted;
  }
  IXFORM_RETURN_IF_ERROR(CheckCast(from, dtype));
  IXFORM_RETURN_IF_ERROR(Cast(from, values.data(), dtype, converted.data(), values.num_elements()));
  return converted;
}

absl::StatusOr<View> Constant(SourceInfo info, const Operand& values) {
  IXFORM_ASSIGN_OR_RETURN(const Array converted, OperandAs(values, info.dtype));
  IXFORM_ASSIGN_OR_RETURN(const View view, BroadcastArray(converted, info.domain));
  info.layout.reset();
  info.is_raw = false;
  if (info.read_only_reason.empty()) info.read_only_reason = "it is a constant, from full or pad";
  return Relabel(view, std::move(info));
}

View Relabel(const View& view, SourceInfo info, Recipe recipe) {
  return View(
      std::make_shared<RelabelledSource>(std::move(info), std::vector{view}, std::move(recipe)));
}

}  // namespace internal

Operand::Operand(const ConstArrayRef& values, bool is_number)
    : Operand(internal::ViewOfCopy(values)) {
  is_number_ = is_number;
}
Operand::Operand(const View& view) : view_(std::make_shared<const View>(view)) {}
Operand::Operand(const absl::StatusOr<View>& view) {
  if (view.ok()) {
    view_ = std::make_shared<const View>(*view);
  } else {
    view_ = view.status();
  }
}

absl::StatusOr<View> Operand::internal_view() const {
  if (!view_.ok()) return view_.status();
  return **view_;
}

absl::StatusOr<View> Full(IndexSpan shape, const Operand& value, const DataType& dtype) {
  return internal::NoThrow([&]() -> absl::StatusOr<View> {
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain domain, IndexDomain::FromShape(shape));
    return internal::Constant({.domain = domain, .dtype = dtype, .format = "full"}, value);
  });
}

}  // namespace ixform
