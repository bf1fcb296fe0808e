#include "ixform/transform/internal/scan.h"

#include <algorithm>
#include <cstdint>

namespace ixform::internal {
namespace {

[[gnu::always_inline]] inline Index MeasureRunLoop(const Index* values, Index count, Index step) {
  constexpr Index kBlock = 32;
  const auto gap = [=](Index i) {
    return static_cast<uint64_t>(values[i]) - static_cast<uint64_t>(values[i - 1]) -
           static_cast<uint64_t>(step);
  };
  Index i = 1;
  for (; i + kBlock <= count; i += kBlock) {
    uint64_t gaps = 0;
#pragma GCC unroll 1
    for (Index j = 0; j < kBlock; ++j) gaps |= gap(i + j);
    if (gaps != 0) break;
  }
  while (i < count && gap(i) == 0) ++i;
  return i;
}

[[gnu::always_inline]] inline void SummarizeLoop(const Index* values, Index count,
                                                 Summary& summary) {
  if (count == 0) return;
  Index min = std::min(summary.min, values[0]);
  Index max = std::max(summary.max, values[0]);
  Index rises = 0;
  Index falls = 0;
  for (Index i = 1; i < count; ++i) {
    min = std::min(min, values[i]);
    max = std::max(max, values[i]);
    rises |= -Index{values[i] > values[i - 1]};
    falls |= -Index{values[i] < values[i - 1]};
  }
  summary = {min, max, summary.rises || rises != 0, summary.falls || falls != 0};
}

#if defined(__x86_64__)
template <auto Loop, typename... Arguments>
[[gnu::target("avx2")]] auto WithAvx2(Arguments&&... arguments) {
  return Loop(arguments...);
}
#endif

template <auto Loop, typename... Arguments>
auto Dispatch(Arguments&&... arguments) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return WithAvx2<Loop>(arguments...);
#endif
  return Loop(arguments...);
}

}  // namespace

Index MeasureRun(const Index* values, Index count, Index step) {
  return Dispatch<MeasureRunLoop>(values, count, step);
}

void Summarize(const Index* values, Index count, Summary& summary) {
  Dispatch<SummarizeLoop>(values, count, summary);
}

}  // namespace ixform::internal
