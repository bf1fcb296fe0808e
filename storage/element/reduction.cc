#include "ixform/storage/element/reduction.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/element/ufuncs.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

using ReductionOptions = Reduction::Options;

double Spread(const ReductionOptions& options, double squares, double count) {
  const double freedom = std::max(count - options.ddof, 0.0);
  if (options.skipna && freedom == 0) return std::numeric_limits<double>::quiet_NaN();
  return options.method == Method::kStd ? std::sqrt(squares / freedom) : squares / freedom;
}

void FinishReals(const ReductionOptions& options, Totals totals, const double* counts,
                 std::byte* out) {
  const auto call = [&](Ufunc function, const double* second, std::byte* to) {
    const std::byte* const operands[] = {totals.data, reinterpret_cast<const std::byte*>(second)};
    FindKernel(function, DataType::Of<double>())(operands, to, totals.size);
  };
  if (options.method == Method::kVar || options.method == Method::kStd) {
    for (Index i = 0; i < totals.size; ++i)
      reinterpret_cast<double*>(out)[i] = Spread(options, totals.plane(2)[i], totals.plane(1)[i]);
  } else if (options.method == Method::kMean) {
    call(Ufunc::kDivide, options.skipna ? totals.plane(1) : counts, out);
  } else if (options.method == Method::kRoundedMean) {
    for (Index i = 0; i < totals.size; ++i) totals.plane(0)[i] /= counts[i];
    call(Ufunc::kRint, nullptr, out);
  } else {
    std::memcpy(out, totals.data, totals.size * sizeof(double));
  }
}

// The totals below are for what a double cannot hold. Each has Add, Merge and Finish.

struct WrappingSum {
  using Element = uint64_t;
  void Add(Element value) { sum += value; }
  void Merge(WrappingSum later) { sum += later.sum; }
  Element Finish(const ReductionOptions& /*options*/, double /*count*/) const { return sum; }
  uint64_t sum = 0;
};

template <typename T>
struct ExactMean {
  using Element = T;
  void Add(T value) { sum += value; }
  void Merge(ExactMean later) { sum += later.sum; }
  T Finish(const ReductionOptions& /*options*/, double elements) const {
    const auto count = static_cast<Index>(elements);
    const Wide below = FloorDiv<Wide>(sum, count);
    // Adding the lowest bit sends a tie to the even neighbour.
    return static_cast<T>(below + (2 * (sum - below * count) + (below & 1) > count ? 1 : 0));
  }
  Wide sum = 0;
};

template <typename T>
struct Extremes {
  using Element = T;
  void Add(T value) { Merge({value, value}); }
  void Merge(Extremes later) {
    least = std::min(least, later.least);
    greatest = std::max(greatest, later.greatest);
  }
  T Finish(const ReductionOptions& options, double /*count*/) const {
    return options.method == Method::kMin ? least : greatest;
  }
  T least = std::numeric_limits<T>::max();
  T greatest = std::numeric_limits<T>::min();
};

struct TimeExtremes {
  using Element = int64_t;
  static constexpr int64_t kNotATime = std::numeric_limits<int64_t>::min();
  void Add(int64_t value) {
    has_gap |= value == kNotATime;
    if (value != kNotATime) times.Add(value);
  }
  void Merge(const TimeExtremes& later) {
    has_gap |= later.has_gap;
    times.Merge(later.times);
  }
  int64_t Finish(const ReductionOptions& options, double count) const {
    const bool is_missing = options.skipna ? times.greatest == kNotATime : has_gap;
    return is_missing ? kNotATime : times.Finish(options, count);
  }
  Extremes<int64_t> times;
  bool has_gap = false;
};

struct DurationSum {
  using Element = int64_t;
  void Add(int64_t value) {
    const bool is_gap = value == TimeExtremes::kNotATime;
    Merge(is_gap ? DurationSum{.has_gap = true} : DurationSum{static_cast<uint64_t>(value), 1});
  }
  void Merge(const DurationSum& later) {
    sum += later.sum;
    count += later.count;
    has_gap |= later.has_gap;
  }
  int64_t Finish(const ReductionOptions& options, double /*count*/) const {
    if (has_gap && !options.skipna) return TimeExtremes::kNotATime;
    if (options.method == Method::kSum) return static_cast<int64_t>(sum);
    return count == 0 ? TimeExtremes::kNotATime : static_cast<int64_t>(sum) / count;
  }
  uint64_t sum = 0;  // It wraps, as NumPy's does.
  int64_t count = 0;
  bool has_gap = false;
};

template <bool kSkips, bool kHasSquares>
struct ComplexMoments {
  using Element = std::complex<double>;
  void Add(Element value) {
    if (!kSkips || !(std::isnan(value.real()) || std::isnan(value.imag()))) Merge({value, 1, 0});
  }
  void Merge(const ComplexMoments& later) {
    if (kHasSquares && count > 0 && later.count > 0) {
      squares += std::norm(later.sum / later.count - sum / count) * count * later.count /
                 (count + later.count);
    }
    squares += later.squares;
    sum += later.sum;
    count += later.count;
  }
  Element Finish(const ReductionOptions& options, double /*count*/) const {
    if (kHasSquares) return Spread(options, squares + 0 * std::abs(sum), count);
    if (options.method == Method::kSum) return sum;
    // NumPy divides by a complex count, so that a part that is not finite spoils the other.
    return Element(sum.real() + sum.imag() * 0, sum.imag() - sum.real() * 0) / count;
  }
  Element sum = 0;
  double count = 0;
  double squares = 0;
};

template <typename Total>
void UseTotals(const DataType& input, Reduction& reduction) {
  using Element = typename Total::Element;
  static constexpr auto kAll = [](Totals totals) { return reinterpret_cast<Total*>(totals.data); };
  reduction.input = reduction.finished = input;
  reduction.accumulator = {
      sizeof(Total),
      [](Totals totals) { std::uninitialized_fill_n(kAll(totals), totals.size, Total()); },
      [](const ElementRows& rows, Totals totals) {
        for (Index row = 0; row < rows.count; ++row) {
          const auto* value = reinterpret_cast<const Element*>(rows.values) + row * rows.stride;
          Total* total = kAll(totals) + rows.offsets[row];
          for (Index left = rows.length; left > 0; left -= rows.run, ++total) {
            Total sum = *total;
            for (Index i = std::min(left, rows.run); i > 0; --i) sum.Add(*value++);
            *total = sum;
          }
        }
      },
      [](Totals later, Totals totals) {
        for (Index i = 0; i < totals.size; ++i) kAll(totals)[i].Merge(kAll(later)[i]);
      }};
  reduction.finish = [](const ReductionOptions& options, Totals totals, const double* counts,
                        std::byte* out) {
    for (Index i = 0; i < totals.size; ++i)
      reinterpret_cast<Element*>(out)[i] = kAll(totals)[i].Finish(options, counts[i]);
  };
}

void UseReals(Accumulation accumulation, const DataType& dtype, Reduction& reduction) {
  const bool fits_float = dtype.item_size() <= 2 || dtype == DataType::Of<float>();
  reduction.input = fits_float ? DataType::Of<float>() : DataType::Of<double>();
  reduction.accumulator =
      FindRealAccumulator(accumulation, reduction.options.skipna, reduction.input.item_size());
  reduction.finish = FinishReals;
  reduction.finished = DataType::Of<double>();
}

void UseExtremes(const DataType& dtype, Reduction& reduction) {
  if (IsTime(dtype)) {
    UseTotals<TimeExtremes>(dtype, reduction);
  } else if (dtype == DataType::Of<int64_t>()) {
    UseTotals<Extremes<int64_t>>(dtype, reduction);
  } else if (dtype == DataType::Of<uint64_t>()) {
    UseTotals<Extremes<uint64_t>>(dtype, reduction);
  } else if (IsNumeric(dtype) && dtype.kind() != Kind::kComplex) {
    const bool is_min = reduction.options.method == Method::kMin;
    UseReals(is_min ? Accumulation::kMin : Accumulation::kMax, dtype, reduction);
  }
}

template <bool kHasSquares>
void UseComplex(Reduction& reduction) {
  const DataType wide = DataType::Of<std::complex<double>>();
  if (reduction.options.skipna)
    return UseTotals<ComplexMoments<true, kHasSquares>>(wide, reduction);
  UseTotals<ComplexMoments<false, kHasSquares>>(wide, reduction);
}

void UseSums(const DataType& dtype, Index most, Reduction& reduction) {
  Method& method = reduction.options.method;
  const bool is_spread = method == Method::kVar || method == Method::kStd;
  const bool is_whole = IsInteger(dtype) || dtype.kind() == Kind::kBool;
  if (!is_whole && method == Method::kRoundedMean) method = Method::kMean;
  if (dtype.kind() == Kind::kComplex) {
    if (!is_spread) return UseComplex<false>(reduction);
    reduction.result = PartOf(dtype);
    return UseComplex<true>(reduction);
  }
  const DataType longest({}, dtype.kind() == Kind::kUint ? Kind::kUint : Kind::kInt, 8);
  const bool must_be_exact = is_whole && (method == Method::kSum || method == Method::kRoundedMean);
  if (is_whole && method != Method::kRoundedMean)
    reduction.result = method == Method::kSum ? longest : DataType::Of<double>();
  // A few spare bits let a quotient tell a tie from what is nearly one.
  const bool double_is_exact = dtype.item_size() < 8 && most <= Index{1}
                                                                    << (50 - 8 * dtype.item_size());
  if (!must_be_exact || double_is_exact) {
    UseReals(is_spread ? Accumulation::kMoments : Accumulation::kSum, dtype, reduction);
  } else if (method == Method::kSum) {
    UseTotals<WrappingSum>(longest, reduction);
  } else if (dtype.kind() == Kind::kUint) {
    UseTotals<ExactMean<uint64_t>>(longest, reduction);
  } else {
    UseTotals<ExactMean<int64_t>>(longest, reduction);
  }
}

}  // namespace

absl::StatusOr<Reduction> Reduction::Create(const Options& options, const DataType& dtype,
                                            Index most) {
  if (!std::isfinite(options.ddof)) return InvalidArgument("ddof is ", options.ddof);
  Reduction reduction{options, dtype, dtype};
  reduction.options.skipna &= !IsInteger(dtype) && dtype.kind() != Kind::kBool;
  if (options.method == Method::kMedian) {
    reduction.choose = FindMedian(dtype);
  } else if (options.method == Method::kMode) {
    reduction.choose = FindMode(dtype);
  } else if (options.method == Method::kMin || options.method == Method::kMax) {
    UseExtremes(dtype, reduction);
  } else if (IsNumeric(dtype)) {
    UseSums(dtype, most, reduction);
  } else if (dtype.kind() == Kind::kTimedelta && options.method <= Method::kMean) {
    UseTotals<DurationSum>(dtype, reduction);
  }
  if (reduction.choose != nullptr || reduction.finish != nullptr) return reduction;
  const Method named = options.method == Method::kRoundedMean ? Method::kMean : options.method;
  return Unsupported("there is no lazy ", kMethodNames[static_cast<int>(named)], " of ",
                     dtype.name());
}

absl::Status Reduction::Finish(Totals totals, const double* counts, std::byte* out) const {
  if (finished == result) {
    finish(options, totals, counts, out);
    return absl::OkStatus();
  }
  const Buffer values(totals.size * finished.item_size());
  finish(options, totals, counts, values.data());
  return Cast(finished, values.data(), result, out, totals.size);
}

}  // namespace ixform::internal
