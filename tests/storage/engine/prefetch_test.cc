// Reading ahead.

#include "ixform/storage/prefetch.h"

#include <numeric>
#include <thread>

#include "gtest/gtest.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/read_stats.h"
#include "tests/storage/engine/far_store.h"

namespace ixform::test {
namespace {

std::vector<int32_t> Ramp(Index from, Index to) {
  std::vector<int32_t> values(to - from);
  std::iota(values.begin(), values.end(), from);
  return values;
}

View Part(const View& view, Index from, Index to) { return view.Select(Slice(from, to)).value(); }

std::vector<int32_t> Take(Prefetcher& ahead) {
  return ValuesOf(FromArray(ahead.Next().value().at(0)).value());
}

TEST(Prefetcher, FetchesAndDecodesOnceAChunkThatItemsShare) {
  const auto store = std::make_shared<FarStore>();
  const View view = Counting({1000}, {.chunks = {100}}, store);
  const ReadStatsScope scope;
  Prefetcher ahead;
  for (Index i = 0; i < 80; ++i) ahead.Add({Part(view, 10 * i, 10 * i + 210)});
  for (Index i = 0; i < 80; ++i) EXPECT_EQ(Take(ahead), Ramp(10 * i, 10 * i + 210));
  EXPECT_TRUE(ahead.empty());
  EXPECT_EQ(scope.stats().requests, 10);
  EXPECT_EQ(scope.stats().chunks_decoded, 10);
}

TEST(Prefetcher, StaysWithinItsMemoryButAllowsOneItem) {
  const View view = Counting({1000}, {.chunks = {100}});
  for (const auto& [memory, most] : {std::pair(4000, 10), std::pair(1, 1)}) {
    Prefetcher ahead(memory);
    Index added = 0;
    for (Index taken = 0; taken < 100; ++taken) {
      for (; ahead.wants_more(); ++added) ahead.Add({Part(view, added, added + 100)});
      EXPECT_LE(added - taken, most);
      EXPECT_GE(added - taken, most / 2);
      EXPECT_EQ(Take(ahead), Ramp(taken, taken + 100));
    }
  }
}

TEST(Prefetcher, GivesAnItemBeforeLaterOnesInItsShardHaveArrived) {
  const auto store = std::make_shared<FarStore>(1);
  Context context;
  context.set_threads(1);
  const View view = Counting(
      {40'000}, {.chunks = {10'000}, .shards = {40'000}, .codecs = nlohmann::json::array()}, store,
      context);
  const View for_writing = Open(store, "", {.writable = true}).value();
  const std::thread::id writer = std::this_thread::get_id();
  std::atomic<bool> released = false;
  store->Reset();
  store->before_request = [&](std::string_view, Index number) {
    return Await([&] { return number < 2 || released || std::this_thread::get_id() == writer; });
  };
  Prefetcher ahead;
  ahead.Add({Part(view, 30'000, 40'000)});
  ahead.Add({Part(view, 0, 10'000)});
  EXPECT_EQ(Take(ahead), Ramp(30'000, 40'000));
  {
    const InterruptScope scope([] { return absl::CancelledError("enough"); });
    EXPECT_EQ(ahead.Next().status().message(), "enough");
  }
  // The read starts again, and must leave alone the first item, which is gone.
  ASSERT_TRUE(Fill(Part(for_writing, 0, 10'000), 5).ok());
  released = true;
  EXPECT_EQ(Take(ahead), std::vector(10'000, 5));
}

TEST(Prefetcher, GivesAnErrorInItsItemsTurn) {
  const auto store = std::make_shared<FarStore>();
  const View view = Counting({1000}, {.chunks = {100}}, store);
  store->before_request = [](std::string_view key, Index) {
    return key == "c/6" ? absl::DataLossError("damaged") : absl::OkStatus();
  };
  Prefetcher ahead;
  for (Index i = 0; i < 10; ++i) ahead.Add({Part(view, 100 * i, 100 * i + 100)});
  for (Index i = 0; i < 10; ++i) {
    if (i == 6) {
      EXPECT_TRUE(absl::IsDataLoss(ahead.Next().status()));
    } else {
      EXPECT_EQ(Take(ahead), Ramp(100 * i, 100 * i + 100));
    }
  }
}

TEST(Prefetcher, StopsReadingWhenItIsDestroyed) {
  const auto store = std::make_shared<FarStore>(2);
  const View view = Counting({500}, {.chunks = {1}}, store);
  store->Reset();
  store->before_request = [](std::string_view key, Index) {
    return Await([&] { return key == "c/0"; });
  };
  {
    Prefetcher ahead;
    for (Index i = 0; i < 500; ++i) ahead.Add({Part(view, i, i + 1)});
    EXPECT_EQ(Take(ahead), Ramp(0, 1));
  }
  EXPECT_LT(store->requests, 100);
}

}  // namespace
}  // namespace ixform::test
