#include "ixform/storage/arithmetic.h"

#include "ixform/storage/compute/broadcast.h"
#include "ixform/storage/compute/placement.h"
#include "ixform/storage/compute/steps.h"
#include "ixform/storage/compute/times.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/derived.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

Recipe RecipeWithOperands(std::string kind, Json arguments, absl::Span<const Operand> operands) {
  Recipe recipe{std::move(kind), std::move(arguments)};
  for (const Operand& operand : operands) {
    Json recorded = RecordOperand(operand, recipe);
    recipe.arguments["operands"].push_back(std::move(recorded));
  }
  return recipe;
}

absl::StatusOr<View> ApplyUfunc(Ufunc function, absl::Span<const Operand> operands) {
  const std::string name(NameOf(function));
  if (std::ssize(operands) != CountOperands(function))
    return InvalidArgument(name, " takes ", CountOperands(function), " operands, not ",
                           operands.size());
  Expression expression;
  IXFORM_ASSIGN_OR_RETURN(BroadcastOperands broadcast,
                          BroadcastOperands::Of(operands, name, expression));
  IXFORM_ASSIGN_OR_RETURN(const Expression::Value result,
                          CallOnTimes(function, broadcast.views, broadcast.values, expression));
  Recipe recipe = RecipeWithOperands("ufunc", {{"function", name}}, operands);
  if (recipe.members.empty()) {
    IXFORM_ASSIGN_OR_RETURN(const View first, operands[0].internal_view());
    recipe.members.push_back(first);
    recipe.arguments["operands"][0] = nullptr;
  }
  SourceInfo info{.domain = std::move(broadcast.domain),
                  .format = name,
                  .attributes = SharedPlacement(broadcast.views),
                  .read_only_reason = absl::StrCat("its elements are computed by ", name)};
  KeepEpoch(function, broadcast.views, info.attributes);
  return std::move(expression).Finish(result, std::move(info), std::move(recipe));
}

// NumPy ignores a whole number that lies past that end of an integer type.
bool IsPastTheEnd(const DataType& dtype, const Operand& bound, bool is_low) {
  const absl::StatusOr<View> view = bound.internal_view();
  if (!IsInteger(dtype) || !bound.internal_is_number() || !view.ok() || !IsInteger(view->dtype()))
    return false;
  const Wide value = LoadInteger(view->dtype(), view->info().memory.value_or(ConstArrayRef()).data);
  std::byte element[sizeof(int64_t)];
  return (value < 0) == is_low && !StoreInteger(dtype, value, element);
}

bool HoldsEveryValue(const DataType& to, const DataType& from) {
  const bool rounds = IsInteger(from) && from.item_size() == 8 && !IsInteger(to);
  return IsNumeric(to) && !rounds && ResultType(from, to) == to;
}

absl::StatusOr<View> ConvertType(const View& view, const DataType& dtype) {
  const bool gives_dates = dtype.kind() == Kind::kDatetime && CountsFromEpoch(view);
  if (!gives_dates) IXFORM_RETURN_IF_ERROR(CheckCast(view.dtype(), dtype));
  const Encoding encoding = view.info().encoding().value_or(Encoding());
  // The same numbers in a wider type stand for the same values.
  const bool keeps_encoding = HoldsEveryValue(dtype, view.dtype()) && !encoding.is_unsigned;
  if (!keeps_encoding)
    IXFORM_RETURN_IF_ERROR(CheckNotEncoded(view, absl::StrCat("astype(", dtype.name(), ")")));
  SourceInfo info = DescribeComputed(view, "astype");
  if (keeps_encoding) {
    info.attributes = DeriveInfo(view, "").attributes;
    ForgetStoredBooleans(info.attributes);
    Encoding::Retype(info.attributes, view.dtype(), dtype);
    if (IsReal(dtype) == IsReal(view.dtype()) && view.dtype().kind() != Kind::kBool &&
        dtype.kind() != Kind::kComplex)
      info.fill_value = view.info().fill_value;
  }
  Expression expression;
  IXFORM_ASSIGN_OR_RETURN(Expression::Value value, expression.Input(view));
  if (gives_dates) {
    IXFORM_ASSIGN_OR_RETURN(value, At(ToDates(view, value, dtype, expression), "astype"));
    Encoding::EraseMeaningFrom(info.attributes);
  }
  IXFORM_ASSIGN_OR_RETURN(value, expression.Cast(value, dtype));
  return std::move(expression)
      .Finish(value, std::move(info), {"astype", {{"dtype", dtype.name()}}, {view}});
}

absl::StatusOr<View> MultiplyAndAdd(const View& view, const Operand& scale, const Operand& offset,
                                    const std::optional<DataType>& dtype) {
  const Operand operands[] = {view, scale, offset};
  Expression expression;
  IXFORM_ASSIGN_OR_RETURN(const BroadcastOperands broadcast,
                          BroadcastOperands::Of(operands, "rescale", expression));
  if (broadcast.domain.shape() != view.shape()) {
    return InvalidArgument("rescale: the scale and offset must broadcast to the shape ",
                           Tuple(view.shape()), ", but make it ", Tuple(broadcast.domain.shape()));
  }
  Expression::Value value = broadcast.values[0];
  if (dtype && IsNumeric(*dtype) && IsNumeric(value.dtype)) {
    const DataType both = ResultType(value.dtype, *dtype);
    const bool leaves_integers = IsInteger(value.dtype) && IsInteger(*dtype) && !IsInteger(both);
    IXFORM_ASSIGN_OR_RETURN(value, expression.Cast(value, leaves_integers ? *dtype : both));
  }
  IXFORM_ASSIGN_OR_RETURN(
      value, At(expression.Call(Ufunc::kMultiply, {value, broadcast.values[1]}), "scale"));
  IXFORM_ASSIGN_OR_RETURN(value,
                          At(expression.Call(Ufunc::kAdd, {value, broadcast.values[2]}), "offset"));
  IXFORM_ASSIGN_OR_RETURN(value, expression.Cast(value, dtype.value_or(value.dtype)));
  SourceInfo info = DescribeComputed(view, "rescale");
  info.domain = broadcast.domain;
  Encoding::EraseMeaningFrom(info.attributes);
  const Json arguments = {{"dtype", dtype ? Json(dtype->name()) : Json()}};
  return std::move(expression)
      .Finish(value, std::move(info), RecipeWithOperands("rescale", arguments, operands));
}

}  // namespace
}  // namespace internal

absl::StatusOr<View> Compute(Ufunc function, absl::Span<const Operand> operands) {
  return internal::NoThrow([&] { return internal::ApplyUfunc(function, operands); });
}

absl::StatusOr<View> Where(const Operand& condition, const Operand& chosen, const Operand& other) {
  return Compute(Ufunc::kWhere, {condition, chosen, other});
}

absl::StatusOr<View> Clip(const Operand& values, const std::optional<Operand>& low,
                          const std::optional<Operand>& high) {
  IXFORM_ASSIGN_OR_RETURN(View clipped, values.internal_view());
  IXFORM_RETURN_IF_ERROR(internal::CheckNotEncoded(clipped, "clip"));
  const DataType dtype = clipped.dtype();
  if (low && !internal::IsPastTheEnd(dtype, *low, /*is_low=*/true)) {
    IXFORM_ASSIGN_OR_RETURN(clipped, Compute(Ufunc::kMaximum, {clipped, *low}));
  }
  if (high && !internal::IsPastTheEnd(dtype, *high, /*is_low=*/false))
    return Compute(Ufunc::kMinimum, {clipped, *high});
  return clipped.Select(Ellipsis());
}

absl::StatusOr<View> View::AsType(const DataType& dtype) const {
  IXFORM_ASSIGN_OR_RETURN(View view, Select(Ellipsis()));
  if (dtype == view.dtype()) return view;
  return internal::NoThrow([&] { return internal::ConvertType(view, dtype); });
}

absl::StatusOr<View> View::Rescale(const Operand& scale, const Operand& offset,
                                   const std::optional<DataType>& dtype) const {
  IXFORM_ASSIGN_OR_RETURN(const View view, Select(Ellipsis()));
  return internal::NoThrow([&] { return internal::MultiplyAndAdd(view, scale, offset, dtype); });
}

}  // namespace ixform
