// How many elements become one: the types, the totals and the last step.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "ixform/storage/data_type.h"
#include "ixform/storage/element/block_choice.h"
#include "ixform/storage/element/total_kernels.h"

namespace ixform::internal {

// kRoundedMean keeps the type of integers, and rounds ties to even.
enum class Method : std::uint8_t {
  kSum,
  kMean,
  kVar,
  kStd,
  kMin,
  kMax,
  kRoundedMean,
  kMedian,
  kMode
};

// By the values of Method. Recipes store them.
inline constexpr std::string_view kMethodNames[] = {"sum", "mean",         "var",    "std", "min",
                                                    "max", "rounded_mean", "median", "mode"};

struct Reduction {
  struct Options {
    Method method = Method::kSum;
    bool skipna = false;
    double ddof = 0;
  };

  // No result is of more than `most` elements. It is Unimplemented for a type that has none.
  static absl::StatusOr<Reduction> Create(const Options& options, const DataType& dtype,
                                          Index most);

  // Makes the results, and spoils the totals. `counts` has the number of elements in each.
  absl::Status Finish(Totals totals, const double* counts, std::byte* out) const;

  Options options;
  DataType input;  // To which elements are converted before they are added.
  DataType result;

  // Either the first two are set, or `choose` is. `finish` gives values of the type `finished`.
  Accumulator accumulator;
  void (*finish)(const Options&, Totals, const double* counts, std::byte* out) = nullptr;
  DataType finished;
  BlockChoice choose = nullptr;
};

}  // namespace ixform::internal
