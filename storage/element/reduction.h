// The kernels that reduce blocks of elements to one each, with TensorStore's values.

#pragma once

#include <cstddef>
#include <optional>

#include "ixform/storage/data_type.h"

namespace ixform::internal {

// Either the first three functions are set, or `choose` is.
struct Reduction {
  void (*start)(std::byte* totals, Index count) = nullptr;

  // Takes a row in order: value i goes into the total (phase + i) / factor.
  void (*add)(const std::byte* values, Index count, Index phase, Index factor,
              std::byte* totals) = nullptr;

  void (*finish)(const std::byte* totals, Index count, Index block_size, std::byte* out) = nullptr;
  Index total_size = 0;

  // Takes a whole block, which it reorders.
  void (*choose)(std::byte* values, Index count, std::byte* out) = nullptr;

  // These are empty for a type that has no such reduction. Bool counts as uint8, and 16-bit reals
  // have none. A `wide` mean keeps its sums in more bits than TensorStore does.
  static std::optional<Reduction> Mean(const DataType& type, bool wide);
  static std::optional<Reduction> Min(const DataType& type);
  static std::optional<Reduction> Max(const DataType& type);
  static std::optional<Reduction> Median(const DataType& type);
  static std::optional<Reduction> Mode(const DataType& type);
};

}  // namespace ixform::internal
