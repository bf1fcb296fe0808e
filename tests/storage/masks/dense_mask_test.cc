#include <random>

#include "ixform/resolve/plan.h"
#include "ixform/transform/internal/arithmetic.h"
#include "tests/storage/support.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

struct Flags {
  // Each run of `run` elements is true with this chance.
  Flags(IndexSpan shape, double chance, Index run = 1)
      : shape(shape.begin(), shape.end()),
        size(ixform::internal::SaturatingProduct(shape)),
        values(new bool[size]) {
    std::mt19937 random(1);
    std::bernoulli_distribution is_true(chance);
    for (Index i = 0; i < size; ++i) values[i] = i % run == 0 ? is_true(random) : values[i - 1];
  }

  Term term() const { return Mask(absl::MakeConstSpan(values.get(), size), shape); }

  // What it keeps of an array whose elements each have `inner` values under one flag.
  std::vector<int32_t> Compress(const std::vector<int32_t>& all, Index inner = 1) const {
    std::vector<int32_t> kept;
    for (Index i = 0; i < std::ssize(all); ++i) {
      if (values[i / inner % size]) kept.push_back(all[i]);
    }
    return kept;
  }

  RankVector<Index> shape;
  Index size;
  std::unique_ptr<bool[]> values;
};

std::vector<CreateOptions> Layouts() {
  return {{.chunks = {2, 16, 32, 1}},
          {.chunks = {3, 41, 5, 2}, .codecs = nlohmann::json::array()},
          {.chunks = {1, 20, 70, 2}, .shards = {2, 60, 140, 2}}};
}

TEST(DenseMask, ReadsAndWritesWhatItsPointsWould) {
  for (const CreateOptions& layout : Layouts()) {
    for (const char* first : {"[...]", "[::-1, ::-1, 1::2]", "[1:, 3:, ::-1, :1]"}) {
      for (const Index run : {1, 200}) {
        const View view = At(Counting({3, 81, 150, 2}, layout), first);
        const RankVector<Index> shape = view.shape();
        const Flags flags({shape[1], shape[2]}, 0.8, run);
        const View masked = Ok(view.Select(Slice(), flags.term()));
        std::vector<int32_t> all = ValuesOf(view);
        std::vector<int32_t> kept = flags.Compress(all, shape[3]);
        EXPECT_EQ(ValuesOf(masked), kept) << first << run;

        for (int32_t& value : kept) value = -value;
        for (Index i = 0; i < std::ssize(all); ++i) {
          if (flags.values[i / shape[3] % flags.size]) all[i] = -all[i];
        }
        ASSERT_TRUE(masked.Write(kept).ok());
        EXPECT_EQ(ValuesOf(view), all) << first << run;
      }
    }
  }
}

TEST(DenseMask, HasTheCoordinatesOfItsTrueElementsAtAnyDensity) {
  for (const RankVector<Index>& shape :
       {RankVector<Index>{5000}, {64, 64}, {7, 300, 3}, {2100, 1}, {1, 30, 1, 100}}) {
    const View view = Counting(shape, {});
    for (const double chance : {0.0, 0.01, 0.6, 1.0}) {
      for (const Index run : {1, 90}) {
        const Flags flags(shape, chance, run);
        const View masked = Ok(view.Select(flags.term()));
        const std::vector<int32_t> want = flags.Compress(ValuesOf(view));
        EXPECT_EQ(ValuesOf(masked), want);
        EXPECT_EQ(ValuesOf(At(masked, "[::-1]")), std::vector(want.rbegin(), want.rend()));
      }
    }
  }
}

TEST(DenseMask, OpensOnlyTheChunksThatItTouches) {
  const auto store = std::make_shared<WatchedStore>();
  const View view = Counting({96, 96}, {.chunks = {32, 32}}, store);
  Flags flags({96, 96}, 0.5);
  for (Index i = 0; i < flags.size; ++i) flags.values[i] &= i / 96 / 32 == i % 96 / 32;
  flags.values[95] = true;
  const std::vector<int32_t> want = flags.Compress(ValuesOf(view));
  store->Reset();
  EXPECT_EQ(ValuesOf(Ok(view.Select(flags.term()))), want);
  EXPECT_EQ(store->opens, 4);
}

TEST(DenseMask, IsPlannedInLessThanAByteForEachElement) {
  const View view = Counting({64, 64, 64}, {.chunks = {32, 32, 32}});
  const Flags flags({64, 64, 64}, 0.5);
  const Allocations taken = CountAllocations([&] {
    const View masked = Ok(view.Select(flags.term()));
    EXPECT_EQ(Ok(Plan::Create(masked.transform(), view.info().layout->chunks)).CountPieces(), 8);
  });
  EXPECT_LT(taken.bytes, flags.size);
}

TEST(DenseMask, CoversOnlyTheChunksInWhichAllIsTrue) {
  const View view = Counting({64, 60}, {.chunks = {32, 32}});
  Flags flags({64, 60}, 1.0);
  flags.values[40] = false;
  const View masked = Ok(view.Select(flags.term()));
  std::vector<bool> covers;
  const Plan plan = Ok(Plan::Create(masked.transform(), view.info().layout->chunks));
  for (const Piece& piece : plan) covers.push_back(piece.CoversChunk());
  EXPECT_EQ(covers, (std::vector{true, false, true, true}));
}

}  // namespace
}  // namespace ixform::test
