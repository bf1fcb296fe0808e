#include "ixform/storage/compute/expression.h"

#include <algorithm>
#include <limits>

#include "ixform/storage/compute/expression_source.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/computed_source.h"
#include "ixform/storage/view/full.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Each view copies the instructions before it, so a longer expression becomes a pass of its own.
constexpr size_t kMostFusedInstructions = 128;
constexpr size_t kMostFusedInputs = 32;

std::vector<OperandType> TypesOf(const std::vector<Expression::Value>& values) {
  std::vector<OperandType> types;
  types.reserve(values.size());
  for (const Expression::Value& value : values)
    types.push_back({value.dtype, value.number.has_value()});
  return types;
}

// Whether `dtype` holds a number, or else is no integer type.
bool Holds(const DataType& dtype, const Array& number) {
  std::byte element[sizeof(int64_t)];
  return !IsInteger(dtype) || !IsInteger(number.dtype()) ||
         StoreInteger(dtype, LoadInteger(number.dtype(), number.data()), element);
}

Instruction ConstantOf(const Array& value) {
  Instruction constant{.kind = Instruction::Kind::kConstant, .dtype = value.dtype()};
  std::memcpy(constant.constant.data(), value.data(), value.dtype().item_size());
  return constant;
}

}  // namespace

Expression::Value Expression::Add(Instruction instruction) {
  const auto found = std::ranges::find(instructions_, instruction);
  Value value{instruction.dtype, static_cast<int>(found - instructions_.begin())};
  if (found == instructions_.end()) instructions_.push_back(std::move(instruction));
  return value;
}

Expression::Value Expression::AddInput(const View& view) {
  const auto found = std::ranges::find_if(inputs_, [&](const View& input) {
    return input.source() == view.source() && input.transform() == view.transform();
  });
  const auto number = static_cast<int>(found - inputs_.begin());
  if (found == inputs_.end()) inputs_.push_back(view);
  return Add({.kind = Instruction::Kind::kInput, .input = number, .dtype = view.dtype()});
}

absl::StatusOr<Expression::Value> Expression::Input(const View& view) {
  const ComputedSource* computed = view.source()->internal_computed();
  const Program* program = computed != nullptr ? computed->program() : nullptr;
  if (program == nullptr || program->instructions().size() > kMostFusedInstructions ||
      computed->members().size() > kMostFusedInputs)
    return AddInput(view);
  std::vector<View> members(computed->members().begin(), computed->members().end());
  if (view.transform() != IndexTransform::Identity(view.info().domain)) {
    for (View& member : members) {
      IXFORM_ASSIGN_OR_RETURN(member, member.Apply(view.transform()));
    }
  }
  if (instructions_.empty()) {
    instructions_ = program->instructions();
    inputs_ = std::move(members);
    return Value{view.dtype(), static_cast<int>(instructions_.size()) - 1};
  }
  std::vector<Value> values;
  for (Instruction instruction : program->instructions()) {
    for (int& operand : instruction.operands) operand = values[operand].instruction;
    values.push_back(instruction.kind == Instruction::Kind::kInput
                         ? AddInput(members[instruction.input])
                         : Add(std::move(instruction)));
  }
  return values.back();
}

absl::StatusOr<Expression::Value> Expression::Constant(const Operand& operand) {
  IXFORM_ASSIGN_OR_RETURN(const View view, operand.internal_view());
  IXFORM_ASSIGN_OR_RETURN(Array value, view.Read());
  if (!operand.internal_is_number()) return Add(ConstantOf(value));
  return Value{.dtype = view.dtype(), .number = std::move(value)};
}

absl::StatusOr<Expression::Value> Expression::Cast(const Value& value, const DataType& dtype) {
  if (value.number) {
    if (!Holds(dtype, *value.number)) {
      const Wide number = LoadInteger(value.dtype, value.number->data());
      return InvalidArgument(number < 0 ? absl::StrCat(static_cast<int64_t>(number))
                                        : absl::StrCat(static_cast<uint64_t>(number)),
                             " is not a value of ", dtype.name());
    }
    IXFORM_ASSIGN_OR_RETURN(const Array converted, OperandAs(*value.number, dtype));
    return Add(ConstantOf(converted));
  }
  if (value.dtype == dtype) return value;
  IXFORM_RETURN_IF_ERROR(CheckCast(value.dtype, dtype));
  return Add({.kind = Instruction::Kind::kCast, .operands = {value.instruction}, .dtype = dtype});
}

absl::StatusOr<Expression::Value> Expression::AddCall(Ufunc function, const DataType& argument,
                                                      const std::vector<Value>& operands) {
  const bool is_where = function == Ufunc::kWhere;
  const bool widens = IsReal(argument) && argument.item_size() == 2 && !is_where;
  const DataType computed = widens ? DataType::Of<float>() : argument;
  Instruction call{.kind = Instruction::Kind::kCall,
                   .kernel = FindKernel(function, computed),
                   .dtype = TypeOfCall(function, computed)};
  for (Value operand : operands) {
    const bool is_condition = is_where && call.operands.empty();
    IXFORM_ASSIGN_OR_RETURN(operand, Cast(operand, is_condition ? DataType::Of<bool>() : argument));
    IXFORM_ASSIGN_OR_RETURN(operand, Cast(operand, widens ? computed : operand.dtype));
    call.operands.push_back(operand.instruction);
  }
  return Cast(Add(std::move(call)), TypeOfCall(function, argument));
}

// Integers compare exactly, even where no type holds both.
absl::StatusOr<Expression::Value> Expression::Compare(Ufunc function, std::vector<Value> operands) {
  IXFORM_ASSIGN_OR_RETURN(DataType argument, ArgumentType(function, TypesOf(operands)));
  for (Value& operand : operands) {
    if (operand.number && !Holds(argument, *operand.number))
      operand = Add(ConstantOf(*operand.number));
  }
  IXFORM_ASSIGN_OR_RETURN(argument, ArgumentType(function, TypesOf(operands)));
  if (!IsInteger(operands[0].dtype) || !IsInteger(operands[1].dtype) || IsInteger(argument))
    return AddCall(function, argument, operands);
  const int is_signed = operands[0].dtype.kind() == Kind::kInt ? 0 : 1;
  IXFORM_ASSIGN_OR_RETURN(const Value zero, Constant(0));
  IXFORM_ASSIGN_OR_RETURN(const Value is_negative, Call(Ufunc::kLess, {operands[is_signed], zero}));
  IXFORM_ASSIGN_OR_RETURN(const Value otherwise,
                          AddCall(function, DataType::Of<uint64_t>(), operands));
  operands[1 - is_signed] = zero;
  IXFORM_ASSIGN_OR_RETURN(const Value if_negative, Call(function, operands));
  return Call(Ufunc::kWhere, {is_negative, if_negative, otherwise});
}

// NumPy has exact results for a few constant exponents.
absl::StatusOr<Expression::Value> Expression::Power(const DataType& argument,
                                                    const std::vector<Value>& operands) {
  const std::optional<Array>& number = operands[1].number;
  const double exponent = number ? LoadReal(number->dtype(), number->data()) : 1;
  if (exponent < 0 && IsInteger(argument))
    return InvalidArgument("an integer cannot be raised to the negative integer power ", exponent);
  if (exponent == 2) return AddCall(Ufunc::kSquare, argument, {operands[0]});
  if (exponent == 0.5 && argument.item_size() > 2)
    return AddCall(Ufunc::kSqrt, argument, {operands[0]});
  if (exponent != -1) return AddCall(Ufunc::kPower, argument, operands);
  IXFORM_ASSIGN_OR_RETURN(const Value one, Constant(1));
  return AddCall(Ufunc::kDivide, argument, {one, operands[0]});
}

absl::StatusOr<Expression::Value> Expression::Call(Ufunc function, std::vector<Value> operands) {
  if (IsComparison(function)) return Compare(function, std::move(operands));
  IXFORM_ASSIGN_OR_RETURN(const DataType argument, ArgumentType(function, TypesOf(operands)));
  return function == Ufunc::kPower ? Power(argument, operands)
                                   : AddCall(function, argument, operands);
}

Expression::Value Expression::Recount(const Value& value, const TimeUnits& from,
                                      const TimeUnits& to, const DataType& dtype) {
  return Add({.kind = Instruction::Kind::kRecount,
              .operands = {value.instruction},
              .dtype = dtype,
              .from_times = from,
              .to_times = to});
}

absl::StatusOr<Expression::Value> Expression::Mask(const Value& value, const Value& missing) {
  IXFORM_ASSIGN_OR_RETURN(const Value nan, Constant(std::numeric_limits<double>::quiet_NaN()));
  IXFORM_ASSIGN_OR_RETURN(const Value is_missing, Call(Ufunc::kEqual, {value, missing}));
  return Call(Ufunc::kWhere, {is_missing, nan, value});
}

absl::StatusOr<View> Expression::Finish(Value result, SourceInfo info, Recipe recipe) && {
  info.dtype = result.dtype;
  const Instruction& last = instructions_[result.instruction];
  if (last.kind == Instruction::Kind::kInput)
    return Relabel(inputs_[last.input], std::move(info), std::move(recipe));
  if (last.operands.empty() || &last != &instructions_.back()) {
    instructions_.push_back({.kind = Instruction::Kind::kCast,
                             .operands = {result.instruction},
                             .dtype = result.dtype});
  }
  return MakeExpressionView(std::make_shared<Program>(std::move(instructions_)), std::move(inputs_),
                            std::move(info), std::move(recipe));
}

}  // namespace ixform::internal
