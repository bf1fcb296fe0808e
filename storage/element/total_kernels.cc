// Highway compiles this file once for each instruction set.

#include "ixform/storage/element/total_kernels.h"

#include <algorithm>
#include <limits>

// These add build time, and little speed. The vectors of SVE cannot be members.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ixform/storage/element/total_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace ixform::internal::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// One lane does the same operations as many, so a total does not depend on its place in a row.
using Many = hn::ScalableTag<double>;
using One = hn::CappedTag<double, 1>;

// A shorter run is added in order.
constexpr Index kLongRun = 64;

template <typename D>
struct State {
  hn::Vec<D> value;
  hn::Vec<D> count;
  hn::Vec<D> squares;
};

template <typename D>
HWY_INLINE hn::Vec<D> LoadWide(D d, const double* from) {
  return hn::LoadU(d, from);
}
template <typename D>
HWY_INLINE hn::Vec<D> LoadWide(D d, const float* from) {
  return hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, D>(), from));
}

template <Accumulation kKind, bool kSkips>
struct Rule {
  static constexpr bool kIsExtreme = kKind == Accumulation::kMin || kKind == Accumulation::kMax;
  static constexpr int kPlanes = kKind == Accumulation::kMoments ? 3
                                 : kSkips && !kIsExtreme         ? 2
                                                                 : 1;

  static constexpr double Start() {
    using Limits = std::numeric_limits<double>;
    if (!kIsExtreme) return 0;
    if (kSkips) return Limits::quiet_NaN();
    return kKind == Accumulation::kMin ? Limits::infinity() : -Limits::infinity();
  }

  template <typename D>
  static HWY_INLINE State<D> Load(D d, Totals totals, Index i) {
    return {hn::LoadU(d, totals.plane(0) + i),
            kPlanes > 1 ? hn::LoadU(d, totals.plane(1) + i) : hn::Zero(d),
            kPlanes > 2 ? hn::LoadU(d, totals.plane(2) + i) : hn::Zero(d)};
  }

  template <typename D>
  static HWY_INLINE void Store(D d, const State<D>& state, Totals totals, Index i) {
    hn::StoreU(state.value, d, totals.plane(0) + i);
    if constexpr (kPlanes > 1) hn::StoreU(state.count, d, totals.plane(1) + i);
    if constexpr (kPlanes > 2) hn::StoreU(state.squares, d, totals.plane(2) + i);
  }

  template <typename D>
  static HWY_INLINE void Add(D d, hn::Vec<D> x, State<D>& state) {
    const auto one = hn::Set(d, 1);
    const auto counts = kSkips ? hn::Eq(x, x) : hn::Eq(one, one);
    if constexpr (kIsExtreme) {
      const auto wins =
          kKind == Accumulation::kMin ? hn::Lt(x, state.value) : hn::Gt(x, state.value);
      state.value =
          hn::IfThenElse(hn::Or(wins, hn::IsNaN(kSkips ? state.value : x)), x, state.value);
    } else if constexpr (kKind == Accumulation::kSum) {
      state.value = hn::Add(state.value, hn::IfThenElseZero(counts, x));
      state.count = hn::Add(state.count, hn::IfThenElseZero(counts, one));
    } else {
      // Welford's update.
      x = hn::IfThenElse(counts, x, state.value);
      state.count = hn::Add(state.count, hn::IfThenElseZero(counts, one));
      const auto step = hn::Sub(x, state.value);
      state.value = hn::Add(state.value, hn::Div(step, hn::Max(state.count, one)));
      state.squares = hn::MulAdd(step, hn::Sub(x, state.value), state.squares);
    }
  }

  template <typename D>
  static HWY_INLINE void Merge(D d, const State<D>& later, State<D>& state) {
    const auto count = hn::Add(state.count, later.count);
    if constexpr (kIsExtreme) {
      Add(d, later.value, state);
    } else if constexpr (kKind == Accumulation::kSum) {
      state.value = hn::Add(state.value, later.value);
    } else {
      // The update of Chan, Golub and LeVeque.
      const auto step = hn::Sub(later.value, state.value);
      const auto share = hn::Div(later.count, hn::Max(count, hn::Set(d, 1)));
      state.squares = hn::MulAdd(hn::Mul(step, share), hn::Mul(step, state.count),
                                 hn::Add(state.squares, later.squares));
      state.value = hn::MulAdd(step, share, state.value);
    }
    state.count = count;
  }
};

// Four totals at a time hide the latency of each.
template <typename R, typename T>
State<One> TotalOfLongRun(const T* values, Index count) {
  const Many d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const State<Many> start = {hn::Set(d, R::Start()), hn::Zero(d), hn::Zero(d)};
  State<Many> first = start;
  State<Many> second = start;
  State<Many> third = start;
  State<Many> fourth = start;
  Index i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    R::Add(d, LoadWide(d, values + i), first);
    R::Add(d, LoadWide(d, values + i + lanes), second);
    R::Add(d, LoadWide(d, values + i + 2 * lanes), third);
    R::Add(d, LoadWide(d, values + i + 3 * lanes), fourth);
  }
  for (; i + lanes <= count; i += lanes) R::Add(d, LoadWide(d, values + i), first);
  R::Merge(d, second, first);
  R::Merge(d, fourth, third);
  R::Merge(d, third, first);
  double memory[3 * hn::MaxLanes(d)];
  const Totals by_lane = {reinterpret_cast<std::byte*>(memory), lanes};
  R::Store(d, first, by_lane, 0);
  State<One> total = R::Load(One(), by_lane, 0);
  for (Index lane = 1; lane < lanes; ++lane) R::Merge(One(), R::Load(One(), by_lane, lane), total);
  for (; i < count; ++i) R::Add(One(), LoadWide(One(), values + i), total);
  return total;
}

// Two passes over a run in the cache need no division for each element.
template <bool kSkips, typename T>
State<One> MomentsOfLongRun(const T* values, Index count) {
  State<One> moments = TotalOfLongRun<Rule<Accumulation::kSum, kSkips>>(values, count);
  if (!kSkips) moments.count = hn::Set(One(), static_cast<double>(count));
  const double mean = hn::GetLane(moments.value) / std::max(hn::GetLane(moments.count), 1.0);
  const auto add_square = [&](auto d, Index i, auto squares) HWY_ATTR {
    const auto x = LoadWide(d, values + i);
    auto step = hn::Sub(x, hn::Set(d, mean));
    if constexpr (kSkips) step = hn::IfThenElseZero(hn::Eq(x, x), step);
    return hn::MulAdd(step, step, squares);
  };
  const Many d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  auto even = hn::Zero(d);
  auto odd = hn::Zero(d);
  Index i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    even = add_square(d, i, even);
    odd = add_square(d, i + lanes, odd);
  }
  moments.value = hn::Set(One(), mean);
  moments.squares = hn::Set(One(), hn::GetLane(hn::SumOfLanes(d, hn::Add(even, odd))));
  for (; i < count; ++i) moments.squares = add_square(One(), i, moments.squares);
  return moments;
}

template <typename D>
HWY_INLINE hn::Vec<D> Widened(D d, hn::Vec<hn::Rebind<float, D>> x) {
  return hn::PromoteTo(d, x);
}
template <typename D>
HWY_INLINE hn::Vec<D> Widened(D /*d*/, hn::Vec<D> x) {
  return x;
}

// Each lane takes one run, in its order.
template <typename R, int kRun, typename T>
HWY_INLINE void AddRuns(const T* values, State<Many>& state) {
  const Many d;
  const hn::Rebind<T, Many> stored;
  hn::Vec<decltype(stored)> x[4];
  if constexpr (kRun == 1) x[0] = hn::LoadU(stored, values);
  if constexpr (kRun == 2) hn::LoadInterleaved2(stored, values, x[0], x[1]);
  if constexpr (kRun == 3) hn::LoadInterleaved3(stored, values, x[0], x[1], x[2]);
  if constexpr (kRun == 4) hn::LoadInterleaved4(stored, values, x[0], x[1], x[2], x[3]);
#pragma GCC unroll 4
  for (int i = 0; i < kRun; ++i) R::Add(d, Widened(d, x[i]), state);
}

// Adds the starts of rows that have the same totals, which stay in registers meanwhile. Returns how
// many runs of each row it took.
template <typename R, int kRun, typename T>
Index AddColumns(const ElementRows& rows, Index first, Index end, Totals totals) {
  const Many d;
  const auto lanes = static_cast<Index>(hn::Lanes(d));
  const Index runs = rows.length / kRun;
  const Index stride = rows.stride;
  const T* const values = reinterpret_cast<const T*>(rows.values);
  const Index total = rows.offsets[first];
  Index i = 0;
  for (; i + lanes <= runs; i += lanes) {
    State<Many> state = R::Load(d, totals, total + i);
    for (Index row = first; row < end; ++row)
      AddRuns<R, kRun>(values + row * stride + i * kRun, state);
    R::Store(d, state, totals, total + i);
  }
  return i;
}

// For rows that are shorter than a vector, as the samples of a pixel are, and have runs of one.
template <typename R, typename T>
void AddSingly(const ElementRows rows, Totals totals) {
  for (Index i = 0; i < rows.length; ++i) {
    const T* value = reinterpret_cast<const T*>(rows.values) + i;
    for (Index row = 0; row < rows.count; ++row, value += rows.stride) {
      State<One> state = R::Load(One(), totals, rows.offsets[row] + i);
      R::Add(One(), LoadWide(One(), value), state);
      R::Store(One(), state, totals, rows.offsets[row] + i);
    }
  }
}

template <Accumulation kKind, bool kSkips, typename T>
void AddRows(const ElementRows& rows, Totals totals) {
  using R = Rule<kKind, kSkips>;
  // Each addition waits for the one before it, so only a few are chained.
  constexpr Index kMostChained = 4;
  const Index length = rows.length;
  const Index run = rows.run;
  if (run == 1 && length < static_cast<Index>(hn::Lanes(Many())))
    return AddSingly<R, T>(rows, totals);
  for (Index row = 0, end = 0, taken = 0; row < rows.count; ++row) {
    if (row == end) {
      const Index last = std::min(rows.count, row + kMostChained);
      while (end < last && rows.offsets[end] == rows.offsets[row]) ++end;
      if (run == 1) taken = AddColumns<R, 1, T>(rows, row, end, totals);
      if (run == 2) taken = AddColumns<R, 2, T>(rows, row, end, totals);
      if (run == 3) taken = AddColumns<R, 3, T>(rows, row, end, totals);
      if (run == 4) taken = AddColumns<R, 4, T>(rows, row, end, totals);
    }
    const T* values = reinterpret_cast<const T*>(rows.values) + row * rows.stride;
    Index total = rows.offsets[row] + taken;
    for (Index i = taken * run; i < length; i += run, ++total) {
      const Index count = std::min(run, length - i);
      State<One> state = R::Load(One(), totals, total);
      if (count < kLongRun) {
        for (Index j = i; j < i + count; ++j) R::Add(One(), LoadWide(One(), values + j), state);
      } else if constexpr (kKind == Accumulation::kMoments) {
        R::Merge(One(), MomentsOfLongRun<kSkips>(values + i, count), state);
      } else {
        R::Merge(One(), TotalOfLongRun<R>(values + i, count), state);
      }
      R::Store(One(), state, totals, total);
    }
  }
}

template <typename R>
void StartTotals(Totals totals) {
  std::fill_n(totals.plane(0), R::kPlanes * totals.size, R::Start());
}

template <typename R>
void MergeTotals(Totals later, Totals totals) {
  const auto merge = [&](auto d, Index i) HWY_ATTR {
    auto state = R::Load(d, totals, i);
    R::Merge(d, R::Load(d, later, i), state);
    R::Store(d, state, totals, i);
  };
  const auto lanes = static_cast<Index>(hn::Lanes(Many()));
  Index i = 0;
  for (; i + lanes <= totals.size; i += lanes) merge(Many(), i);
  for (; i < totals.size; ++i) merge(One(), i);
}

template <Accumulation kKind, bool kSkips>
Accumulator Make(Index item_size) {
  using R = Rule<kKind, kSkips>;
  return {R::kPlanes * Index{sizeof(double)}, StartTotals<R>,
          item_size == 4 ? AddRows<kKind, kSkips, float> : AddRows<kKind, kSkips, double>,
          MergeTotals<R>};
}

template <bool kSkips>
Accumulator Make(Accumulation kind, Index item_size) {
  if (kind == Accumulation::kSum) return Make<Accumulation::kSum, kSkips>(item_size);
  if (kind == Accumulation::kMin) return Make<Accumulation::kMin, kSkips>(item_size);
  if (kind == Accumulation::kMax) return Make<Accumulation::kMax, kSkips>(item_size);
  return Make<Accumulation::kMoments, kSkips>(item_size);
}

Accumulator Find(Accumulation kind, bool skips_nan, Index item_size) {
  return skips_nan ? Make<true>(kind, item_size) : Make<false>(kind, item_size);
}

}  // namespace
}  // namespace ixform::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ixform::internal {

HWY_EXPORT(Find);

Accumulator FindRealAccumulator(Accumulation accumulation, bool skips_nan, Index item_size) {
  return HWY_DYNAMIC_DISPATCH(Find)(accumulation, skips_nan, item_size);
}

}  // namespace ixform::internal
#endif
