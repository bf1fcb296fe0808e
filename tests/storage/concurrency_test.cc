// Threads that share arrays, caches and the pool. It also runs under ThreadSanitizer.

#include <numeric>
#include <thread>

#include "gtest/gtest.h"
#include "ixform/storage/interrupt.h"
#include "tests/storage/support.h"

namespace ixform::test {
namespace {

void OnThreads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

Context FourThreads() {
  Context context;
  context.set_threads(4);
  return context;
}

TEST(Threads, WithTheirOwnHandlesEachKeepAChunkOfOneShard) {
  const std::string folder = testing::TempDir() + "/shard";
  for (const auto& store : {MakeMemoryStore(), OpenFileStore(folder, /*sync=*/false).value()}) {
    for (int round = 0; round < 20; ++round) {
      const View whole = Counting({16}, {.chunks = {2}, .shards = {16}, .overwrite = true}, store);
      OnThreads(8, [&](int i) {
        const View own = Open(store, "", {.writable = true}).value();
        EXPECT_TRUE(Fill(own.Select(Slice(2 * i, 2 * i + 2)).value(), -1).ok());
      });
      EXPECT_EQ(ValuesOf(whole), std::vector(16, -1));
    }
  }
}

TEST(Threads, ShareAViewAndThePool) {
  const View view = Counting({64, 4096}, {.chunks = {2, 1024}, .shards = {32, 4096}},
                             MakeMemoryStore(), FourThreads());
  const View joined = Concat({At(view, "[:20]"), At(view, "[20:]")}).value();
  std::vector<int32_t> expected(size_t{64} * 4096);
  std::iota(expected.begin(), expected.end(), 0);
  OnThreads(4, [&](int i) {
    for (int round = 0; round < 5; ++round)
      EXPECT_EQ(ValuesOf(i % 2 == 0 ? view : joined), expected);
  });
}

TEST(Threads, SeeTheirOwnWritesThroughASharedCache) {
  Context context = FourThreads();
  context.set_cache_bytes(1 << 20);
  const View view = Counting({4, 64}, {.chunks = {4, 2}}, MakeMemoryStore(), context);
  OnThreads(4, [&](int i) {
    const View row = view.Select(i).value();
    for (int version = 1; version < 30; ++version) {
      EXPECT_TRUE(Fill(row, version).ok());
      EXPECT_EQ(ValuesOf(row), std::vector(64, version));
    }
  });
}

TEST(Threads, StopAtTheFirstError) {
  const auto store = std::make_shared<WatchedStore>();
  const View view = Counting({5000}, {.chunks = {1}}, store, FourThreads());
  store->Reset();
  store->failing_step = 100;
  EXPECT_TRUE(absl::IsUnavailable(view.Read().status()));
  // The whole read takes 10,000 steps. Others may take some before they hear of the error.
  EXPECT_LT(store->steps, 5000);
}

TEST(Threads, StopWhenInterrupted) {
  const auto store = std::make_shared<WatchedStore>();
  const View view =
      Create(store, "", {50'000'000}, DataType(), {.chunks = {1}}, FourThreads()).value();
  store->Reset();
  const InterruptScope scope(
      [&] { return store->opens > 0 ? absl::CancelledError("enough") : absl::OkStatus(); });
  EXPECT_EQ(view.Read().status().message(), "enough");
  EXPECT_LT(store->opens, 5'000'000);
}

}  // namespace
}  // namespace ixform::test
