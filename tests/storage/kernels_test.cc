// Each kernel against a plain loop, on every instruction set that the machine has.

#include "ixform/storage/scatter/kernels.h"

#include <random>

#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "ixform/transform/internal/scan.h"

namespace ixform::internal {
namespace {

using Buffer = std::vector<std::byte>;

Buffer Noise(Index size) {
  std::minstd_rand random(size);
  Buffer bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

void ForEachCase(auto&& check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const Index size : {1, 2, 3, 4, 8, 13, 16, 40, 100}) {
      for (const Index count : {1, 31, 32, 64, 65, 300}) {
        SCOPED_TRACE(testing::Message()
                     << hwy::TargetName(target) << ": " << count << " of " << size);
        check(size, count);
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Kernels, CopyWithSteps) {
  ForEachCase([](Index size, Index count) {
    for (const Index every : {-2, -1, 0, 1, 2, 3, 4}) {
      const Buffer from = Noise(size * (std::abs(every) * (count - 1) + 1));
      const std::byte* first = every < 0 ? &from[from.size() - size] : from.data();
      Buffer expected;
      for (Index i = 0; i < count; ++i)
        expected.insert(expected.end(), first + i * every * size, first + (i * every + 1) * size);
      Buffer to(size * count);
      CopyStrided(size, count, first, every * size, to.data(), size);
      EXPECT_TRUE(to == expected) << every;
    }
  });
}

TEST(Kernels, Gather) {
  ForEachCase([](Index size, Index count) {
    const Buffer from = Noise(size * count);
    std::vector<Index> sources(count);
    std::vector<Index> targets(count);
    Buffer expected(size * count);
    for (Index i = 0; i < count; ++i) {
      sources[i] = i * 7 % count * size;
      targets[i] = i * i % count * size;
      std::copy_n(&from[sources[i]], size, &expected[targets[i]]);
    }
    Buffer to(size * count);
    CopyIndexed(size, count, from.data(), sources.data(), to.data(), targets.data());
    EXPECT_TRUE(to == expected);
  });
}

TEST(Kernels, SwapBytes) {
  ForEachCase([](Index size, Index count) {
    if (size != 2 && size != 4 && size != 8) return;
    Buffer swapped = Noise(size * count);
    Buffer expected = swapped;
    for (auto item = expected.begin(); item != expected.end(); item += size)
      std::reverse(item, item + size);
    SwapBytes(static_cast<int>(size), swapped.data(), size * count);
    EXPECT_TRUE(swapped == expected);
  });
}

TEST(Kernels, ShuffleAndUnshuffle) {
  ForEachCase([](Index size, Index count) {
    const Buffer plain = Noise(size * count);
    Buffer expected(size * count);
    for (Index i = 0; i < size * count; ++i) expected[i % size * count + i / size] = plain[i];
    Buffer out(size * count);
    Shuffle(size, count, plain.data(), out.data());
    EXPECT_TRUE(out == expected);
    Unshuffle(size, count, expected.data(), out.data());
    EXPECT_TRUE(out == plain);
    std::vector<const std::byte*> planes(size);
    for (Index i = 0; i < size; ++i) planes[i] = &expected[i * count];
    Buffer rest(size * (count - count / 3));
    UnshufflePlanes(planes, count / 3, count - count / 3, rest.data());
    EXPECT_TRUE(std::equal(rest.begin(), rest.end(), plain.begin() + count / 3 * size));
  });
}

TEST(Kernels, ScanIndices) {
  constexpr Index kCount = 200;
  for (const Index step : {1, -1}) {
    for (Index odd = 1; odd < kCount; ++odd) {
      std::vector<Index> values(kCount);
      for (Index i = 0; i < kCount; ++i) values[i] = step * (i == odd ? -5 : i);
      EXPECT_EQ(MeasureRun(values.data(), kCount, step), odd);
      EXPECT_EQ(MeasureRun(values.data(), odd, step), odd);
      for (const Index count : {odd, kCount}) {
        Summary summary;
        Summarize(values.data(), count, summary);
        const absl::Span<const Index> part(values.data(), count);
        EXPECT_EQ(summary.min, std::ranges::min(part));
        EXPECT_EQ(summary.max, std::ranges::max(part));
        EXPECT_EQ(summary.falls, !std::ranges::is_sorted(part));
        EXPECT_EQ(summary.rises, !std::ranges::is_sorted(part, std::greater()));
      }
    }
  }
}

}  // namespace
}  // namespace ixform::internal
