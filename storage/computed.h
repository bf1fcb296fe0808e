// The arguments of computed views. The operations themselves are in view.h.
//
//   absl::StatusOr<View> celsius = kelvin.Rescale(1, -273.15);
//   absl::StatusOr<View> halo = image.Pad({{8, 8}}, PadMode::kReflect);

#pragma once

#include <concepts>
#include <cstdint>

#include "absl/status/statusor.h"
#include "ixform/storage/array.h"

namespace ixform {

// A number or an array. A number is like Python's in NumPy: it takes the type of the elements that
// it meets, if that is of its kind. An array, of rank 0 too, has a type of its own, and is copied.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  template <typename T>
    requires std::integral<T> || std::same_as<T, float> || std::same_as<T, double>
  Operand(T number) : Operand(MakeArrayRef(&number, {})) {
    is_number_ = true;
  }
  Operand(const ConstArrayRef& values);
  Operand(const ArrayRef& values) : Operand(ConstArrayRef(values)) {}
  Operand(const Array& values) : Operand(values.ref()) {}
  // NOLINTEND(google-explicit-constructor)

  const absl::StatusOr<Array>& internal_values() const { return values_; }
  bool internal_is_number() const { return is_number_; }

 private:
  absl::StatusOr<Array> values_;
  bool is_number_ = false;
};

// How many elements to add at each end of a dimension.
struct PadWidth {
  Index before = 0;
  Index after = before;
};

// numpy.pad's modes of these names.
enum class PadMode : std::uint8_t { kConstant, kEdge, kWrap, kReflect, kSymmetric };

// TensorStore's methods of these names. An integer mean rounds ties to even, the median of an even
// number is the lower of the middle two, and the mode is the lowest of the most frequent.
enum class DownsampleMethod : std::uint8_t { kStride, kMean, kMin, kMax, kMedian, kMode };

}  // namespace ixform
