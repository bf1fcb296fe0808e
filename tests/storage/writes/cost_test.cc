// What the buffered writer and copies store, and how often they decode.

#include <numeric>
#include <thread>

#include "ixform/storage/store/objects.h"
#include "ixform/storage/writer.h"
#include "tests/storage/support.h"
#include "tests/storage/writes/hooked_store.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

class BufferedWriter : public testing::Test {
 protected:
  void WritePlanes(const Writer& writer, Index count) {
    for (Index z = 0; z < count; ++z)
      Ok(writer.Write(Selection().Select(z), MakeArrayRef(&values_[z * kPlane], {64, 64})));
  }
  static std::vector<int32_t> Ramp() {
    std::vector<int32_t> values(16 * kPlane);
    std::iota(values.begin(), values.end(), 1);
    return values;
  }

  static constexpr Index kPlane = Index{64} * 64;
  const std::vector<int32_t> values_ = Ramp();
  const std::shared_ptr<WatchedStore> store_ = std::make_shared<WatchedStore>();
  const View volume_ = Ok(Create(store_, "", {16, 64, 64}, DataType::Of<int32_t>(),
                                 {.chunks = {4, 16, 16}, .shards = {8, 32, 64}}));
};

TEST_F(BufferedWriter, StoresEachShardOnceAndReadsNone) {
  store_->Reset();
  Writer writer = Ok(Writer::Create(volume_));
  WritePlanes(writer, 16);
  Ok(writer.Close());
  EXPECT_EQ(store_->updates, 4);
  EXPECT_EQ(store_->updates_that_read, 0);
  EXPECT_EQ(ValuesOf(volume_), values_);
}

TEST_F(BufferedWriter, WhenAbandonedHasStoredTheCompleteShardsAndNoOthers) {
  Writer writer = Ok(Writer::Create(volume_));
  WritePlanes(writer, 11);
  writer.Abandon();
  std::vector<int32_t> expected(values_.begin(), values_.begin() + 8 * kPlane);
  expected.resize(values_.size());
  EXPECT_EQ(ValuesOf(volume_), expected);
}

TEST_F(BufferedWriter, PastItsMemoryStoresEarlyButSeveralPlanesAtATime) {
  store_->Reset();
  Writer writer = Ok(Writer::Create(volume_, /*memory=*/5 * kPlane * 4));
  WritePlanes(writer, 7);
  EXPECT_GT(store_->updates, 0);
  Ok(writer.Close());
  EXPECT_LT(store_->updates, 7);
  EXPECT_EQ(ValuesOf(At(volume_, "[:7]")),
            std::vector(values_.begin(), values_.begin() + 7 * kPlane));
}

TEST_F(BufferedWriter, DoesNotTakeRepeatedWritesForAWholeShard) {
  Ok(Fill(volume_, 5));
  Writer writer = Ok(Writer::Create(volume_));
  for (int32_t i = 0; i < 20; ++i) Ok(Fill(At(writer.view(), "[0]"), i));
  Ok(writer.Close());
  EXPECT_THAT(ValuesOf(At(volume_, "[:3, 0, 0]")), ElementsAre(19, 5, 5));
}

TEST_F(BufferedWriter, ReportsABackgroundFailureOnClosing) {
  Writer writer = Ok(Writer::Create(volume_));
  WritePlanes(writer, 7);
  store_->Reset();
  store_->failing_step = 0;
  Ok(Fill(At(writer.view(), "[7]"), 1));
  EXPECT_THAT(writer.Close(), FailsWith(kUnavailable, "injected fault"));
  EXPECT_THAT(Fill(writer.view(), 1), FailsWith(kFailedPrecondition, "closed"));
}

TEST_F(BufferedWriter, TakesWritesFromSeveralThreads) {
  Writer writer = Ok(Writer::Create(volume_, /*memory=*/100'000));
  const auto write = [&] { WritePlanes(writer, 16); };
  std::thread other(write);
  write();
  other.join();
  Ok(writer.Close());
  EXPECT_EQ(ValuesOf(volume_), values_);
}

TEST(Rechunking, DecodesEachSourceChunkOnceAndRemovesTheIntermediateArray) {
  std::atomic<Index> decoded = 0;
  const View frames = Counting({64, 64, 8}, {.chunks = {1, 64, 8}, .codecs = {"watched"}},
                               MakeMemoryStore(), WatchDecoding(decoded));
  const std::shared_ptr<Store> store = MakeMemoryStore();
  const CopyOptions options{{.chunks = {64, 2, 8}, .codecs = {"zstd"}}, /*memory=*/24 << 10};
  decoded = 0;
  const View columns = Ok(Copy(frames, "hooked://root", options, HookedContext(store)));
  EXPECT_EQ(decoded, 64);
  EXPECT_EQ(ValuesOf(columns), ValuesOf(frames));
  EXPECT_THAT(Ok(store->List("")), ElementsAre("c/", "zarr.json"));
}

TEST(SparseCopy, CostsWhatIsStored) {
  const auto source = std::make_shared<WatchedStore>();
  const View sparse = Ok(Create(source, "", {1'000'000, 1'000'000}, DataType::Of<int32_t>(),
                                {.chunks = {10, 10}, .fill_value = 7}));
  Ok(Fill(At(sparse, "[3, 5]"), 1));
  Ok(Fill(At(sparse, "[999990, 70]"), 2));
  source->Reset();
  std::vector<std::string> updated;
  const Context context = HookedContext(MakeMemoryStore(), [&](const StoreCall& call) {
    if (call.is_update && call.key.starts_with("c/")) updated.push_back(call.key);
    return call.run();
  });
  const View copy =
      Ok(Copy(At(sparse, "[::-3, 1:]"), "hooked://root", {{.chunks = {4, 10}}}, context));
  EXPECT_THAT(updated, ElementsAre("c/0/6", "c/83333/0"));
  EXPECT_LT(source->opens, 20);
  EXPECT_THAT(ValuesOf(At(copy, "[[3, 333332, 0], [69, 4, 0]]")), ElementsAre(2, 1, 7));
}

TEST(ConsolidatedGroup, OpensEveryMemberWithNoFurtherRequest) {
  for (const int version : {2, 3}) {
    const std::shared_ptr<Store> store = MakeMemoryStore();
    const Group made = Ok(CreateGroup(store, "", {.zarr_format = version}));
    Ok(made.CreateArray("a", {2}, DataType::Of<float>()));
    Ok(made.Consolidate());
    Ok(made.CreateArray("b/c", {3}, DataType::Of<float>()));
    Index calls = 0;
    const Context context = HookedContext(store, [&](const StoreCall& call) {
      ++calls;
      return call.run();
    });
    const Group group =
        std::get<Group>(Ok(OpenNode("hooked://root", {.consolidated = true}, context)).value);
    calls = 0;
    EXPECT_THAT(Ok(group.ListMembers()), ElementsAre("a", "b"));
    EXPECT_THAT(std::get<View>(Ok(group.Open("b/c")).value).shape(), ElementsAre(3));
    EXPECT_EQ(calls, 0);
  }
}

}  // namespace
}  // namespace ixform::test
