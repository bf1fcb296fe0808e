// The budgets that a context's operations share, and futures.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <stdexcept>
#include <thread>

#include "gtest/gtest.h"
#include "ixform/storage/async.h"
#include "ixform/storage/base/budget.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/base/system.h"
#include "ixform/storage/interrupt.h"
#include "tests/storage/engine/far_store.h"

namespace ixform::test {
namespace {

std::vector<int32_t> Ramp(size_t size) {
  std::vector<int32_t> values(size);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

std::vector<int32_t> ToVector(const Array& array) { return ValuesOf(FromArray(array).value()); }

// In the background and on this thread.
void ReadSeveralAtOnce(const View& view) {
  const std::vector<Future<Array>> reads = {ReadAsync(view), ReadAsync(view), ReadAsync(view)};
  const std::vector<int32_t> expected = Ramp(view.shape()[0]);
  EXPECT_EQ(ValuesOf(view), expected);
  for (const Future<Array>& read : reads) EXPECT_EQ(ToVector(read.Wait().value()), expected);
}

void Hold(FarStore& store, const std::atomic<bool>& released) {
  store.Reset();
  store.before_request = [&](std::string_view, Index) {
    return Await([&] { return released.load(); });
  };
}

TEST(Executor, BoundsDecodingAndEncodingByThreadsAcrossOperations) {
  Gauge coding;
  const View view = Counting({64}, {.chunks = {1}, .codecs = {"gauged"}},
                             std::make_shared<FarStore>(), GaugeCodec(coding, 2));
  coding.Expect(2);
  ReadSeveralAtOnce(view);
  EXPECT_EQ(coding.peak(), 2);
}

TEST(Executor, KeepsManyRequestsInFlightOnOneCore) {
  Context context;
  context.set_threads(1);
  const auto store = std::make_shared<FarStore>(16);
  const View view = Counting({64}, {.chunks = {1}}, store, context);
  store->Reset();
  store->before_request = [&](std::string_view, Index) {
    return Await([&] { return store->requests >= 16; });
  };
  EXPECT_EQ(ValuesOf(view), Ramp(64));
}

TEST(Executor, SendsAllRequestsAtOnceThoughTheFirstChunksAreCached) {
  Context context;
  context.set_threads(1);
  context.set_cache_bytes(1 << 20);
  const auto store = std::make_shared<FarStore>(16);
  const View view = Counting({32}, {.chunks = {2}}, store, context);
  EXPECT_EQ(ValuesOf(At(view, "[:4]")), Ramp(4));
  store->Reset();
  store->before_request = [&](std::string_view, Index) {
    return Await([&] { return store->requests >= 14; });
  };
  EXPECT_EQ(ValuesOf(view), Ramp(32));
  EXPECT_EQ(store->requests, 14);
}

TEST(Executor, BoundsRequestsAcrossOperations) {
  const auto store = std::make_shared<FarStore>(3);
  const View view = Counting({40}, {.chunks = {1}}, store);
  Gauge in_flight;
  store->before_request = [&](std::string_view, Index) {
    in_flight.Visit();
    return absl::OkStatus();
  };
  in_flight.Expect(3);
  ReadSeveralAtOnce(view);
  EXPECT_EQ(in_flight.peak(), 3);
}

TEST(Executor, BoundsBytesInFlightAcrossOperationsButAllowsOneChunk) {
  // A chunk has 4,000 bytes, and is held twice.
  for (const auto& [bytes, most] : {std::pair(16'000, 2), std::pair(1, 1)}) {
    Context context;
    context.set_bytes_in_flight(bytes);
    const auto store = std::make_shared<FarStore>();
    const View view = Counting({20'000}, {.chunks = {1000}}, store, context);
    Gauge in_flight;
    store->before_request = [&](std::string_view, Index) {
      in_flight.Visit();
      return absl::OkStatus();
    };
    in_flight.Expect(most);
    ReadSeveralAtOnce(view);
    EXPECT_EQ(in_flight.peak(), most);
  }
}

TEST(Executor, LetsAStoreReadAnotherArrayOfTheSameContext) {
  Context context;
  context.set_threads(1);
  context.set_bytes_in_flight(1);
  const View inner = Counting({8}, {.chunks = {1}}, std::make_shared<FarStore>(1), context);
  const auto store = std::make_shared<FarStore>(1);
  const View outer = Counting({8}, {.chunks = {1}}, store, context);
  store->before_request = [&](std::string_view, Index) { return inner.Read().status(); };
  ReadSeveralAtOnce(outer);
}

TEST(Executor, KeepsASmallLoopOnTheCallersThreadUntilItWaits) {
  const std::thread::id caller = std::this_thread::get_id();
  const auto is_at_home = [&](Index) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return std::this_thread::get_id() == caller ? absl::OkStatus() : absl::InternalError("moved");
  };
  EXPECT_TRUE(internal::ParallelFor(8, {1, 8}, is_at_home).ok());
  std::atomic<int> waiting = 0;
  const auto wait_for_all = [&](Index) {
    const internal::IoWait wait;
    ++waiting;
    return Await([&] { return waiting == 8; });
  };
  EXPECT_TRUE(internal::ParallelFor(8, {1, 8}, wait_for_all).ok());
}

TEST(Executor, TurnsWhatAStoreThrowsIntoAStatusAndGetsItsBudgetBack) {
  const auto store = std::make_shared<FarStore>(2);
  const View view = Counting({64}, {.chunks = {1}, .shards = {8}}, store);
  for (Index failing = 0; failing < 8; ++failing) {
    store->Reset();
    store->before_request = [failing](std::string_view, Index number) {
      if (number == failing) throw std::runtime_error("thrown");
      return absl::OkStatus();
    };
    EXPECT_TRUE(view.Read().status().message().ends_with("thrown"));
  }
  store->before_request = nullptr;
  EXPECT_EQ(ValuesOf(view), Ramp(64));
}

TEST(Executor, LetsRunningThreadsPassWithinTheLimitAndStarvesNone) {
  constexpr int kThreads = 8;
  internal::Budget budget(internal::Budget::Order::kRunningFirst);
  std::atomic<int> holders = 0;
  std::atomic<int> satisfied = 0;
  const auto take_until_all_have = [&] {
    for (int turns = 1; satisfied < kThreads; ++turns) {
      ASSERT_TRUE(budget.Take(1, 2).ok());
      EXPECT_LE(++holders, 2);
      std::this_thread::yield();
      --holders;
      budget.Give(1);
      if (turns == 20) ++satisfied;
    }
  };
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) thread = std::jthread(take_until_all_have);
}

TEST(Executor, TakesTheTightestQuotaOfACgroup) {
  const std::string root = testing::TempDir() + "/cgroups";
  const auto put = [&](const std::string& path, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text;
  };
  std::filesystem::remove_all(root);
  put("/proc/self/cgroup", "0::/pods/mine\n");
  put("/sys/fs/cgroup/pods/mine/cpu.max", "max 100000\n");
  EXPECT_EQ(internal::CoreQuota(root), std::nullopt);
  put("/sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
  put("/sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(internal::CoreQuota(root), 3);

  put("/proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n");
  put("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  put("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(internal::CoreQuota(root), std::nullopt);
  put("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(internal::CoreQuota(root), 1);
}

TEST(Futures, CallBackOnceWhetherAskedBeforeOrAfterTheEnd) {
  const auto store = std::make_shared<FarStore>();
  const View view = Counting({8}, {.chunks = {2}}, store);
  std::atomic<bool> released = false;
  Hold(*store, released);
  std::atomic<int> calls = 0;
  const auto note = [&](const absl::StatusOr<Array>& result) {
    EXPECT_EQ(ToVector(result.value()), Ramp(8));
    ++calls;
  };
  const Future<Array> read = ReadAsync(view);
  read.OnReady([](const auto&) { throw std::runtime_error("dropped"); });
  read.OnReady(note);
  EXPECT_FALSE(read.WaitFor(std::chrono::milliseconds(5)));
  EXPECT_EQ(calls, 0);
  released = true;
  EXPECT_TRUE(Await([&] { return calls == 1; }).ok());
  read.OnReady(note);
  EXPECT_EQ(calls, 2);
}

TEST(Futures, StopRequestingWhenCancelled) {
  const auto store = std::make_shared<FarStore>(4);
  const View view = Counting({400}, {.chunks = {1}}, store);
  const std::atomic<bool> released = false;
  Hold(*store, released);
  // More than can run at once, so that some have not started.
  std::vector<Future<Array>> reads;
  while (reads.size() < 140) reads.push_back(ReadAsync(view));
  reads.back().Cancel();
  EXPECT_TRUE(reads.back().ready());
  for (const Future<Array>& read : reads) read.Cancel();
  for (const Future<Array>& read : reads) EXPECT_TRUE(absl::IsCancelled(read.Wait().status()));
  EXPECT_LE(store->requests, 4 * 140);
}

TEST(Futures, AnInterruptEndsTheWaitButNotTheWork) {
  const auto store = std::make_shared<FarStore>();
  const View view = Counting({8}, {.chunks = {2}}, store);
  std::atomic<bool> released = false;
  Hold(*store, released);
  const Future<Array> read = ReadAsync(view);
  {
    const InterruptScope scope([] { return absl::CancelledError("enough"); });
    EXPECT_EQ(read.Wait().status().message(), "enough");
  }
  released = true;
  EXPECT_EQ(ToVector(read.Wait().value()), Ramp(8));
}

TEST(Futures, ADroppedWriteFinishesWithTheValuesThatItWasGiven) {
  const View view = Counting({8}, {.chunks = {2}}, std::make_shared<FarStore>());
  std::vector<int32_t> values(8, 7);
  WriteAsync(view, MakeArrayRef(values.data(), {8}));
  std::ranges::fill(values, -1);
  EXPECT_TRUE(Await([&] { return ValuesOf(view) == std::vector(8, 7); }).ok());
}

TEST(Futures, GiveAnErrorInAForkedChild) {
  Context context;
  context.set_bytes_in_flight(1);
  const auto store = std::make_shared<FarStore>();
  const View held = Counting({8}, {.chunks = {2}}, store, context);
  const View free = Counting({8}, {.chunks = {2}}, MakeMemoryStore(), context);
  std::atomic<bool> released = false;
  Hold(*store, released);
  const Future<Array> read = ReadAsync(held);
  ASSERT_TRUE(Await([&] { return store->requests > 0; }).ok());
  const pid_t child = fork();
  if (child == 0) {
    alarm(10);
    _exit(absl::IsFailedPrecondition(read.Wait().status()) && ValuesOf(free) == Ramp(8) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  released = true;
  EXPECT_TRUE(read.Wait().ok());
}

TEST(Futures, GiveTheRightValuesOrCancelledWhereverTheyAreCancelled) {
  Context context;
  context.set_threads(3);
  context.set_bytes_in_flight(2048);
  const auto store = std::make_shared<FarStore>(4);
  const CreateOptions layout{.chunks = {16}, .shards = {64}};
  const View view = Counting({1024}, layout, store, context);
  const View scratch = Counting({1024}, layout, MakeMemoryStore(), context);
  const std::vector<int32_t> expected = Ramp(1024);
  std::mt19937 random(1);
  int cancelled = 0;
  for (int round = 0; round < 200; ++round) {
    store->Reset();
    std::vector<int32_t> target(1024);
    const Future<Array> read = ReadAsync(view);
    const Future<void> write = WriteAsync(scratch, MakeArrayRef(expected.data(), {1024}));
    // It is dropped before its target, perhaps in the middle of its work.
    const Future<void> dropped = ReadIntoAsync(view, MakeArrayRef(target.data(), {1024}));
    const auto point = static_cast<Index>(random() % 32);
    while (store->requests < point && !read.ready()) std::this_thread::yield();
    read.Cancel();
    write.Cancel();
    const absl::StatusOr<Array> values = read.Wait();
    if (values.ok()) {
      EXPECT_EQ(ToVector(*values), expected);
    } else {
      EXPECT_TRUE(absl::IsCancelled(values.status())) << values.status();
      ++cancelled;
    }
    EXPECT_TRUE(write.Wait().ok() || absl::IsCancelled(write.Wait())) << write.Wait();
  }
  EXPECT_GT(cancelled, 0);
  EXPECT_EQ(ValuesOf(view), expected);
  EXPECT_EQ(ValuesOf(scratch), expected);
}

}  // namespace
}  // namespace ixform::test
