// Builds the program of an elementwise view, by NumPy's rules for types.

#pragma once

#include <optional>
#include <vector>

#include "ixform/storage/compute/program.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

class Expression {
 public:
  // An instruction, or a number that has not yet met the type that it will take.
  struct Value {
    DataType dtype;
    int instruction = -1;
    std::optional<Array> number;
  };

  // The view has the expression's domain. If it is an expression too, it becomes a part of this
  // one.
  absl::StatusOr<Value> Input(const View& view);

  // The operand has rank 0, and is read now.
  absl::StatusOr<Value> Constant(const Operand& operand);

  absl::StatusOr<Value> Cast(const Value& value, const DataType& dtype);
  absl::StatusOr<Value> Call(Ufunc function, std::vector<Value> operands);

  // The same times in other units. `value` is not a number that has yet to meet its type.
  Value Recount(const Value& value, const TimeUnits& from, const TimeUnits& to,
                const DataType& dtype);

  // NaN where `value` equals `missing`, and otherwise `value`.
  absl::StatusOr<Value> Mask(const Value& value, const Value& missing);

  // `info` has all but the type. There is at least one input.
  absl::StatusOr<View> Finish(Value result, SourceInfo info, Recipe recipe) &&;

 private:
  Value Add(Instruction instruction);
  Value AddInput(const View& view);
  absl::StatusOr<Value> AddCall(Ufunc function, const DataType& argument,
                                const std::vector<Value>& operands);
  absl::StatusOr<Value> Compare(Ufunc function, std::vector<Value> operands);
  absl::StatusOr<Value> Power(const DataType& argument, const std::vector<Value>& operands);

  std::vector<Instruction> instructions_;
  std::vector<View> inputs_;
};

}  // namespace ixform::internal
