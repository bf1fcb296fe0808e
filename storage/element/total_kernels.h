// The loops that add elements to running totals.

#pragma once

#include <cstddef>
#include <cstdint>

#include "ixform/transform/index.h"

namespace ixform::internal {

// Rows of aligned elements, `stride` elements apart. Element i of row r goes into the total
// offsets[r] + i / run. What a run adds depends only on its own elements.
struct ElementRows {
  const std::byte* values;
  Index count;
  Index length;
  Index stride;
  Index run;
  const Index* offsets;
};

struct Totals {
  std::byte* data;
  Index size;

  // Totals of reals are planes of doubles, with one double in each plane for each total.
  double* plane(int number) const { return reinterpret_cast<double*>(data) + number * size; }
};

struct Accumulator {
  Index total_size = 0;
  void (*start)(Totals totals) = nullptr;
  void (*add)(const ElementRows& rows, Totals totals) = nullptr;

  // `later` is of elements that follow those of `totals`.
  void (*merge)(Totals later, Totals totals) = nullptr;
};

// The planes of a sum are the sum and, if NaN is skipped, the count. Those of moments are the mean,
// the count and the sum of squared deviations. The least or greatest of no elements is NaN if NaN
// is skipped.
enum class Accumulation : std::uint8_t { kSum, kMoments, kMin, kMax };

// For elements of float32 or float64.
Accumulator FindRealAccumulator(Accumulation accumulation, bool skips_nan, Index item_size);

}  // namespace ixform::internal
