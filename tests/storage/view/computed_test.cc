#include <algorithm>
#include <atomic>
#include <numeric>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ixform/storage/arithmetic.h"
#include "ixform/storage/blocks.h"
#include "ixform/storage/chain.h"
#include "ixform/storage/compute/recipes.h"
#include "ixform/testing/computed/chains.h"
#include "tests/storage/support.h"

namespace ixform::test {
namespace {

using testing::ElementsAre;

// A user's wrapper that says no more about itself than its member.
class Wrapper : public Source {
 public:
  Wrapper(View member, Forwarding forwarding)
      : member_(std::move(member)),
        forwarding_(forwarding),
        info_{.domain = member_.domain(), .dtype = member_.dtype(), .format = "mine"} {}

  const SourceInfo& info() const override { return info_; }
  absl::Span<const View> members() const override { return {&member_, 1}; }
  Forwarding forwarding() const override { return forwarding_; }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    Index count = 0;
    for (const Transfer& transfer : transfers) {
      if (transfer.memory.data == nullptr) return absl::InternalError("there is no memory");
      count += *transfer.source.domain().CountElements();
    }
    largest_read = std::max<Index>(largest_read, count);
    return member_.source()->Read(transfers);
  }

  mutable std::atomic<Index> largest_read = 0;

 private:
  View member_;
  Forwarding forwarding_;
  SourceInfo info_;
};

// Makes each source again from its recipe, with all its members.
View Remade(const View& view) {
  const Source& source = *view.source();
  if (source.members().empty()) return view;
  std::vector<size_t> all(source.members().size());
  std::iota(all.begin(), all.end(), 0);
  Recipe recipe = source.Describe(all);
  for (View& member : recipe.members) member = Remade(member);
  return ixform::internal::RemakeStep(recipe).value().Apply(view.transform()).value();
}

RC_GTEST_PROP(ComputedViews, AgreeWithTheModelAndFetchEachChunkOnce, ()) {
  const Point shape = *Shapes();
  CreateOptions options;
  for (const Index size : shape)
    options.chunks.emplace_back(internal::Pick(size / 4 + 1, size + 1));
  const auto store = std::make_shared<WatchedStore>();
  View source = Counting(shape, options, store);
  if (*rc::gen::arbitrary<bool>())
    source = View(std::make_shared<Wrapper>(source, Source::Forwarding::kNone));
  const ComputedCase chain = *ComputedChains(shape);
  const View view = source.Select(chain.text).value();
  store->Reset();
  RC_ASSERT(std::ranges::equal(view.shape(), chain.shape));
  RC_ASSERT(ValuesOf(view) == chain.values);
  RC_ASSERT(store->opens.load() == view.Explain()->chunks_touched);
  if (source.source()->members().empty() && !chain.values.empty())
    RC_ASSERT(ValuesOf(Remade(view)) == chain.values);
}

TEST(Wrappers, AreSeenThroughByExplainSplitAndBatches) {
  const auto store = std::make_shared<WatchedStore>();
  const View stored = Counting({40}, {.chunks = {10}}, store);
  const View wrapped(std::make_shared<Wrapper>(stored, Source::Forwarding::kReads));
  EXPECT_EQ(At(wrapped, "[5:25]").Explain()->chunks_touched, 3);
  EXPECT_EQ(*At(wrapped, "[5:25]").Split(20), (BlockSizes{{5, 10, 5}}));
  store->Reset();
  ASSERT_TRUE(ReadBatch({stored, wrapped, *stored.Downsample({3})}).ok());
  EXPECT_EQ(store->opens, 4);
}

TEST(Wrappers, AreReadAFewChunksAtATimeForAComputedView) {
  const auto wrapper = std::make_shared<Wrapper>(*Full({3000, 3000}, 2, DataType::Of<int32_t>()),
                                                 Source::Forwarding::kNone);
  EXPECT_EQ(ValuesOf(*View(wrapper).Downsample({3000, 1500})), (std::vector<int32_t>{2, 2}));
  EXPECT_LT(wrapper->largest_read, 3000 * 1000);
}

TEST(DecodeCf, MasksAndThenUnpacks) {
  const View packed = Counting(
      {4}, {.attributes = {{"_FillValue", 2}, {"scale_factor", 0.5}, {"add_offset", 270.0}}});
  EXPECT_THAT(Chain(packed).DecodeCf().Read<double>().value(),
              ElementsAre(270, 270.5, testing::IsNan(), 271.5));
  EXPECT_THAT(Chain(packed).Raw().Sum().Read<int>().value(), ElementsAre(6));
  EXPECT_THAT(packed.Mean().status().message(), testing::HasSubstr("decode_cf"));
}

TEST(Chain, TakesBracedArgumentsAndStopsAtTheFirstError) {
  const View view = Counting({2, 3}, {});
  EXPECT_THAT(
      Chain(view).Pad({{1, 0}}, PadMode::kEdge).Max({0, 1}, {.keepdims = true}).Read<int>().value(),
      ElementsAre(5));
  const std::vector<int32_t> keys = {7, 4, 7};
  std::vector<double> means(4);
  EXPECT_TRUE(Chain(view).GroupBy(MakeArrayRef(keys.data(), {3}), 1).Mean().ReadInto(means).ok());
  EXPECT_THAT(means, ElementsAre(1, 1, 4, 4));
  EXPECT_EQ(Chain(view).Sum(2).Downsample({2}).Read().status(), view.Sum(2).status());
}

TEST(Text, TakesAnExpressionAsAMask) {
  const View view = Counting({2, 3}, {});
  const auto read = [&](const char* text) { return Chain(view.Select(text)).Read<int>().value(); };
  EXPECT_THAT(read("v[v > 3]"), ElementsAre(4, 5));
  EXPECT_THAT(read("[(v[:, 0] > 0)][0, 1:] * 2"), ElementsAre(8, 10));
  EXPECT_THAT(read("v[~(v % 2 == 0)].max()"), ElementsAre(5));
  EXPECT_FALSE(view.Select("v[v + 1]").ok());
  EXPECT_FALSE(view.Select("v[v > 1, 0]").ok());
}

// It is too large to be staged, so it is read in blocks.
class LargeArray : public testing::Test {
 protected:
  Index CountOpens(const std::vector<View>& views) {
    store_->Reset();
    EXPECT_TRUE(ReadBatch(views).ok());
    return store_->opens;
  }

  static constexpr Index kChunks = 24;
  const std::shared_ptr<WatchedStore> store_ = std::make_shared<WatchedStore>();
  const View t_ = Counting({24, 200, 300}, {.chunks = {2, 100, 300}}, store_);
};

TEST_F(LargeArray, IsFetchedOnceForAnExpressionOrABatchOfStatistics) {
  EXPECT_EQ(CountOpens({*(t_ * t_ + t_)}), kChunks);
  EXPECT_EQ(CountOpens({*t_.Mean(0), *t_.Std(0), *t_.Max(0)}), kChunks);
  EXPECT_EQ(CountOpens({*t_.Select(".mean(0)[:5]")}), kChunks / 2);
}

TEST_F(LargeArray, IsFetchedOnceMoreForTheStatisticsInAnExpression) {
  EXPECT_EQ(CountOpens({*((t_ - t_.Mean(0)) / t_.Std(0))}), 2 * kChunks);
}

TEST(Blocks, FollowChunksAGridOrCOrderWithinTheirMemory) {
  const auto store = std::make_shared<WatchedStore>();
  const View view = At(Counting({1, 24, 20}, {.chunks = {1, 6, 5}}, store), "[:, 2:]");
  const auto read = [&](const BlockOptions& options) {
    std::vector<int32_t> all;
    const auto append = [&](const Block& block, const Array& values) {
      EXPECT_LE(4 * values.num_elements(), options.memory);
      EXPECT_TRUE(!options.grid || (block.origin[1] % 7 == 0 && block.origin[2] % 3 == 0));
      const absl::Span<int32_t> span = *values.Values<int32_t>();
      all.insert(all.end(), span.begin(), span.end());
      return absl::OkStatus();
    };
    EXPECT_TRUE(ForEachBlock(view, options, append).ok());
    return all;
  };
  const std::vector<int32_t> expected = ValuesOf(view);
  store->Reset();
  EXPECT_TRUE(std::ranges::is_permutation(read({.memory = 280}), expected));
  EXPECT_EQ(store->opens, 16);
  EXPECT_EQ(read({.memory = 280, .c_order = true}), expected);
  EXPECT_TRUE(std::ranges::is_permutation(
      read({.memory = 280, .grid = *ChunkGrid::Regular({1, 7, 3})}), expected));
}

}  // namespace
}  // namespace ixform::test
