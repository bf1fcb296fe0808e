// NumPy's elementwise functions: their names, their types and their kernels.

#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ixform/storage/data_type.h"
#include "ixform/storage/element/float_kernels.h"
#include "ixform/storage/ufunc.h"

namespace ixform::internal {

// NumPy's name, which recipes store.
std::string_view NameOf(Ufunc function);

int CountOperands(Ufunc function);
bool IsComparison(Ufunc function);

struct OperandType {
  DataType dtype;
  bool is_number = false;  // Such a one gives way to the others, as Python's numbers do.
};

// numpy.result_type, of numeric types.
DataType CommonType(absl::Span<const OperandType> operands);

// The type to which NumPy converts the operands, other than the condition of kWhere.
absl::StatusOr<DataType> ArgumentType(Ufunc function, absl::Span<const OperandType> operands);

// Of a call with arguments of that type.
DataType TypeOfCall(Ufunc function, const DataType& argument);

// Null if there is none. Reals of 16 bits have only kWhere: they are computed as float32.
Kernel FindKernel(Ufunc function, const DataType& argument);

}  // namespace ixform::internal
