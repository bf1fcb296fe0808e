// The arguments of computed views. The operations themselves are in view.h and arithmetic.h.
//
//   absl::StatusOr<View> celsius = kelvin.Rescale(1, -273.15);
//   absl::StatusOr<View> halo = image.Pad({{8, 8}}, PadMode::kReflect);

#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/array.h"
#include "ixform/storage/typed_array.h"
#include "ixform/transform/index_domain.h"

namespace ixform {

class View;

// A number, an array or a view. A number is like Python's in NumPy: it takes the type of the
// elements that it meets, if that is of its kind. An array or a vector has a type of its own,
// and is copied. A view stays lazy. An error in its place becomes the error of the operation.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  template <typename T>
    requires std::integral<T> || std::same_as<T, float> || std::same_as<T, double>
  Operand(T number) : Operand(MakeArrayRef(&number, {}), /*is_number=*/true) {}
  Operand(const ConstArrayRef& values) : Operand(values, /*is_number=*/false) {}
  Operand(const ArrayRef& values) : Operand(values, /*is_number=*/false) {}
  Operand(const Array& values) : Operand(values.ref(), /*is_number=*/false) {}
  template <typename T>
  Operand(const TypedArray<T>& values) : Operand(values.array()) {}
  template <internal::Numbers Range>
  Operand(const Range& values)
      : Operand(MakeArrayRef(std::ranges::data(values), {std::ranges::ssize(values)})) {}
  Operand(const View& view);
  Operand(const absl::StatusOr<View>& view);
  // NOLINTEND(google-explicit-constructor)

  absl::StatusOr<View> internal_view() const;
  bool internal_is_number() const { return is_number_; }

 private:
  Operand(const ConstArrayRef& values, bool is_number);

  absl::StatusOr<std::shared_ptr<const View>> view_;
  bool is_number_ = false;
};

// NumPy's reductions of these names. kCount is the number of elements that are not NaN or NaT.
enum class Statistic : std::uint8_t { kSum, kMean, kVar, kStd, kMin, kMax, kCount, kAny, kAll };

// The dimensions to reduce: one, as in "time", a list, as in {0, "level"}, or by default all.
class Axes {
 public:
  Axes() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  template <std::convertible_to<DimensionId> Id>
  Axes(const Id& axis) : listed_({DimensionId(axis)}) {}
  Axes(std::initializer_list<DimensionId> axes) : listed_(axes) {}
  Axes(std::vector<DimensionId> axes) : listed_(std::move(axes)) {}
  // NOLINTEND(google-explicit-constructor)

  const std::optional<std::vector<DimensionId>>& listed() const { return listed_; }

 private:
  std::optional<std::vector<DimensionId>> listed_;
};

struct ReduceOptions {
  bool skipna = false;    // Whether NaN and NaT are left out, as by numpy.nanmean.
  bool keepdims = false;  // Whether each reduced dimension stays, with size 1. Not for groups.
  double ddof = 0;        // A variance divides by the count less this.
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

// From the words that Python and the selection text use, such as "mean".
absl::StatusOr<Statistic> ParseStatistic(std::string_view name);
absl::StatusOr<PadMode> ParsePadMode(std::string_view name);
absl::StatusOr<DownsampleMethod> ParseDownsampleMethod(std::string_view name);

}  // namespace ixform
