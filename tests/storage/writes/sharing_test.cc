// Views, writes and appends while others change the same arrays.

#include <barrier>
#include <filesystem>
#include <fstream>
#include <thread>

#include "ixform/storage/interrupt.h"
#include "ixform/storage/store/objects.h"
#include "ixform/storage/store/write_fence.h"
#include "tests/storage/support.h"
#include "tests/storage/writes/hooked_store.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

using ixform::internal::ListRecursively;
using ixform::internal::Put;
using nlohmann::json;
using testing::Each;
using testing::HasSubstr;
using testing::Not;

absl::Status AppendTo(const View& view, const std::vector<int32_t>& values) {
  return view.Append(MakeArrayRef(values.data(), {std::ssize(values)})).status();
}

class Sharing : public testing::TestWithParam<int> {
 protected:
  View Make(Index length, CreateOptions options, const DataType& dtype = DataType::Of<int32_t>()) {
    options.zarr_format = GetParam();
    options.overwrite = true;
    return Ok(Create(store_, "", {length}, dtype, options, context_));
  }
  View Reopen() { return Ok(Open(store_, "", {.writable = true}, context_)); }
  std::string Key(int chunk) const { return absl::StrCat(GetParam() == 3 ? "c/" : "", chunk); }

  const std::shared_ptr<Store> store_ = MakeMemoryStore();
  Context context_;
};

TEST_P(Sharing, AViewGoesOnWhileItsArrayGrowsOrIsAnnotated) {
  const View view = Make(3, {.chunks = {2}});
  Ok(Fill(view, 1));
  Ok(AppendTo(Reopen(), {2, 3}));
  Ok(Reopen().UpdateAttributes({{"title", "rain"}, {"units", "mm"}}));
  EXPECT_THAT(ValuesOf(view), ElementsAre(1, 1, 1));
  Ok(Fill(view, 4));
  EXPECT_THAT(ValuesOf(Reopen()), ElementsAre(4, 4, 4, 2, 3));
  EXPECT_NE(view.info().version, Reopen().info().version);
}

TEST_P(Sharing, AViewIsRefusedOnceItsNumbersMeanSomethingElse) {
  for (const json& change : {json{{"scale_factor", 2}}, json{{"units", "days since 2000-01-01"}},
                             json{{"calendar", "noleap"}}, json{{"missing_value", 7}}}) {
    const View view = Make(3, {.attributes = {{"units", "days since 1990-01-01"}}});
    Ok(Reopen().UpdateAttributes(change));
    EXPECT_THAT(view.Read(), FailsWith(kFailedPrecondition, "open it again"));
    EXPECT_THAT(Fill(view, 1), FailsWith(kFailedPrecondition, "open it again"));
    EXPECT_THAT(AppendTo(view, {1}), FailsWith(kFailedPrecondition, "open it again"));
    EXPECT_THAT(ValuesOf(Reopen()), ElementsAre(0, 0, 0));
  }
}

TEST_P(Sharing, AViewIsRefusedOnceItsUnitsChange) {
  const View view = Make(3, {.attributes = {{"units", "K"}}});
  Make(3, {.attributes = {{"units", "degC"}}});
  EXPECT_THAT(view.Read(), FailsWith(kFailedPrecondition, "units"));
}

TEST_P(Sharing, TheCacheForgetsAnArrayThatIsRemovedAndMadeAgain) {
  const std::string folder = absl::StrCat(testing::TempDir(), "/again", GetParam());
  const auto make = [&](int32_t value) {
    std::filesystem::remove_all(folder);
    const CreateOptions options{.zarr_format = GetParam(), .sync = false};
    Ok(Fill(Ok(Create(folder, {2}, DataType::Of<int32_t>(), options)), value));
  };
  make(1);
  // The two must not share a tick of the file system's clock.
  std::this_thread::sleep_for(std::chrono::milliseconds(25));
  context_.set_cache_bytes(1 << 20);
  const View view = Ok(Open(folder, context_));
  EXPECT_THAT(ValuesOf(view), ElementsAre(1, 1));
  make(2);
  EXPECT_THAT(ValuesOf(view), ElementsAre(2, 2));
}

TEST_P(Sharing, AViewOfAShrunkArrayReadsOnlyWhatIsLeft) {
  const View view = Make(6, {.chunks = {2}});
  Ok(Fill(view, 1));
  Ok(Reopen().Resize({3}));
  EXPECT_THAT(ValuesOf(At(view, "[:3]")), ElementsAre(1, 1, 1));
  EXPECT_THAT(view.Read().status().message(), HasSubstr("has shrunk"));
}

TEST_P(Sharing, AResizeDoesNotEraseWhatItsViewHasNotSeen) {
  const View view = Make(2, {.chunks = {2}});
  Ok(AppendTo(Reopen(), {5, 6}));
  EXPECT_THAT(view.Resize({3}), FailsWith(kFailedPrecondition, "would erase"));
  EXPECT_THAT(ValuesOf(Ok(view.Resize({5}))), ElementsAre(0, 0, 5, 6, 0));
}

TEST_P(Sharing, TheCacheServesOnlyTheArrayThatFilledIt) {
  const Context other = context_;
  context_.set_cache_bytes(1 << 20);
  const View first = Make(2, {}, DataType::Of<float>());
  Ok(first.Write(3));
  Ok(first.Read());
  const View second = Ok(Create(store_, "", {2}, DataType::Of<int32_t>(),
                                {.zarr_format = GetParam(), .overwrite = true}, other));
  Ok(Fill(second, 4));
  EXPECT_THAT(ValuesOf(Reopen()), ElementsAre(4, 4));
}

TEST_P(Sharing, ADamagedChunkOrClaimBlocksNoWriter) {
  const View view = Make(3, {.chunks = {2}});
  Ok(Fill(view, 1));
  Ok(Put(*store_, Key(1), "damaged"));
  Ok(Put(*store_, ".unfinished-copy", R"({"is_copy": tr)"));
  EXPECT_THAT(AppendTo(view, {2, 3, 4}), FailsWith(kDataLoss, Key(1)));
  Ok(Fill(At(view, "[2]"), 5));
  Ok(AppendTo(view, {6}));
  EXPECT_THAT(ValuesOf(Ok(Reopen().Resize({6}))), ElementsAre(1, 1, 5, 6, 0, 0));
}

TEST_P(Sharing, ShrinkingErasesInsideChunksAndShards) {
  CreateOptions options{.chunks = {2, 2}, .zarr_format = GetParam()};
  if (GetParam() == 3) options.shards = {4, 4};
  const View regrown = Ok(Ok(Counting({4, 4}, options).Resize({3, 1})).Resize({4, 3}));
  EXPECT_THAT(ValuesOf(regrown), ElementsAre(0, 0, 0, 4, 0, 0, 8, 0, 0, 0, 0, 0));
}

TEST_P(Sharing, AnInterruptLeavesNoClaimAndNoStagedChunk) {
  const View source = Counting({8}, {});
  Ok(Fill(Make(2, {}), 1));
  Index stored = 0;
  bool stop = false;
  // As a remote store does, it gives up when the operation is interrupted.
  const Context context = HookedContext(store_, [&](const StoreCall& call) {
    if (call.is_update && call.key.find(".d/") != std::string::npos && ++stored == 3) {
      stop = true;
      std::this_thread::sleep_for(std::chrono::milliseconds(25));
    }
    const absl::Status interrupted = InterruptScope::Check();
    return interrupted.ok() ? call.run() : interrupted;
  });
  {
    const InterruptScope scope(
        [&] { return stop ? absl::CancelledError("stop") : absl::OkStatus(); });
    const CopyOptions options{{.chunks = {1}, .zarr_format = GetParam(), .overwrite = true}};
    EXPECT_THAT(Copy(source, "hooked://root", options, context), FailsWith(kCancelled, "stop"));
  }
  EXPECT_THAT(Ok(ListRecursively(*store_, "")), Each(Not(HasSubstr("unfinished"))));
  EXPECT_THAT(ValuesOf(Reopen()), ElementsAre(1, 1));
}

TEST_P(Sharing, ThreadsDecodeACachedChunkOnce) {
  std::atomic<Index> decoded = 0;
  Context context = WatchDecoding(decoded);
  context.set_cache_bytes(1 << 20);
  CreateOptions options{.chunks = {4}, .zarr_format = GetParam(), .codecs = {"watched"}};
  if (GetParam() == 3) options.shards = {64};
  const View view = Counting({256}, options, store_, context);
  decoded = 0;
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads)
    thread = std::thread([&] { EXPECT_EQ(ValuesOf(view)[255], 255); });
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(decoded, 64);
}

INSTANTIATE_TEST_SUITE_P(Formats, Sharing, testing::Values(2, 3));

// A writer of a whole file that is absent takes no lock, and so may come at this moment.
TEST(FileStore, AnUpdateOfAnAbsentFileSeesOneThatAppearsMeanwhile) {
  const std::string folder = testing::TempDir() + "/appearing";
  for (const bool deletes : {false, true}) {
    std::filesystem::remove_all(folder);
    const std::shared_ptr<Store> store = Ok(OpenFileStore(folder, /*sync=*/false));
    Ok(store->Update("0", /*needs_current=*/true, [&](const Handle* current) -> Store::Contents {
      if (current != nullptr) return std::vector{absl::StrCat("after ", current->size())};
      std::ofstream(folder + "/0") << "whole";
      if (deletes) return std::nullopt;
      return std::vector<std::string>{"alone"};
    }));
    std::string text;
    std::getline(std::ifstream(folder + "/0"), text);
    EXPECT_EQ(text, deletes ? "whole" : "after 5");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);
  }
}

struct ScriptedWatcher : ixform::internal::WriteFence::Watcher {
  absl::Status CheckBeforeStoring() const override { return check; }
  absl::Status CheckAfterStoring() const override {
    return is_gone() ? absl::AbortedError("gone") : absl::OkStatus();
  }

  absl::Status check;
  std::function<bool()> is_gone = [] { return false; };
};

class Fence : public testing::TestWithParam<std::tuple<bool, bool>> {
 protected:
  Fence() { std::filesystem::remove_all(folder_); }

  absl::Status Write(const char* key) {
    ixform::internal::WriteFence fence(watcher_);
    const auto update = [](const Handle*) { return std::vector<std::string>{"stale"}; };
    return fence.Outcome(store_->Update(key, /*needs_current=*/std::get<1>(GetParam()), update));
  }

  const std::string folder_ = testing::TempDir() + "/fenced";
  const std::shared_ptr<Store> store_ =
      std::get<0>(GetParam()) ? Ok(OpenFileStore(folder_, /*sync=*/false)) : MakeMemoryStore();
  ScriptedWatcher watcher_;
};

INSTANTIATE_TEST_SUITE_P(, Fence, testing::Combine(testing::Bool(), testing::Bool()));

TEST_P(Fence, AFailedCheckLeavesTheOldObject) {
  Ok(Put(*store_, "old", "kept"));
  watcher_.check = absl::AbortedError("too late");
  for (const char* key : {"old", "new"}) EXPECT_THAT(Write(key), FailsWith(kAborted, "too late"));
  const ixform::internal::WriteFence fence(watcher_);
  EXPECT_THAT(Put(*store_, "old", std::nullopt), FailsWith(kAborted, "too late"));
  EXPECT_EQ(Ok(store_->Open("old", Store::kWholeObject))->size(), 4);
  EXPECT_THAT(Ok(store_->List("")), ElementsAre("old"));
}

TEST_P(Fence, OnlyANewObjectThatOutlivesItsArrayIsRemoved) {
  Ok(Put(*store_, "old", "there"));
  watcher_.is_gone = [] { return true; };
  Ok(Write("old"));
  EXPECT_THAT(Write("new"), FailsWith(kAborted, "gone"));
  EXPECT_THAT(Ok(store_->List("")), ElementsAre("old"));
}

TEST_P(Fence, TheObjectOfTheNextArrayStays) {
  std::thread next;
  watcher_.is_gone = [&] {
    next = std::thread([&] { Ok(Put(*store_, "key", "next")); });
    // Unless this writer still holds the lock, the other finishes now.
    if (!std::filesystem::exists(folder_ + "/key.lock")) next.join();
    return true;
  };
  EXPECT_THAT(Write("key"), FailsWith(kAborted, "gone"));
  if (next.joinable()) next.join();
  EXPECT_EQ(Ok(store_->Open("key", Store::kWholeObject))->size(), 4);
}

TEST(FileStore, AWholeChunkIsNotLostToAWriterOfAPart) {
  const std::string folder = testing::TempDir() + "/racing";
  std::filesystem::remove_all(folder);
  constexpr Index kRows = 200;
  const View view =
      Ok(Create(folder, {kRows, 2}, DataType::Of<int32_t>(), {.chunks = {1, 2}, .sync = false}));
  std::barrier start(2);
  const auto write = [&](const Slice& columns, int32_t value) {
    for (Index row = 0; row < kRows; ++row) {
      start.arrive_and_wait();
      EXPECT_TRUE(Fill(Ok(view.Select(row, columns)), value).ok());
    }
  };
  std::thread part(write, Slice(0, 1), 1);
  write(Slice(), 2);
  part.join();
  EXPECT_THAT(ValuesOf(At(view, "[:, 1]")), Each(2));
}

class GroupGrowth : public testing::TestWithParam<int> {
 protected:
  using Values = std::vector<std::vector<int32_t>>;

  GroupGrowth() {
    const Group group = Ok(CreateGroup(kRoot, {.zarr_format = GetParam()}, HookedContext(store_)));
    for (const char* path : kPaths)
      Ok(Fill(Ok(group.CreateArray(path, {3}, DataType::Of<int32_t>(), {.chunks = {2}})), 1));
    Ok(group.Consolidate());
  }

  static absl::Status Append(const Context& context) {
    const absl::StatusOr<Group> group = OpenGroup(kRoot, {.writable = true}, context);
    if (!group.ok()) return group.status();
    std::vector<MemberAppend> members;
    for (const char* path : kPaths)
      members.push_back({path, Ok(Full({2}, 7, DataType::Of<int32_t>())), 0, 3});
    return group->source()->editor()->Append(members);
  }

  static Values Contents(const std::shared_ptr<Store>& store, const OpenOptions& options) {
    const Group group = Ok(OpenGroup(kRoot, options, HookedContext(store)));
    Values values;
    for (const char* path : kPaths) values.push_back(ValuesOf(Ok(group.OpenArray(path))));
    return values;
  }

  static constexpr const char* kRoot = "hooked://root";
  static constexpr const char* kPaths[] = {"time", "deep/rain"};
  const Values old_ = Values(2, {1, 1, 1});
  const Values new_ = Values(2, {1, 1, 1, 7, 7});
  const std::shared_ptr<Store> store_ = MakeMemoryStore();
};

TEST_P(GroupGrowth, IsAllOrNothingWhereverItFailsAndARerunAddsNothingTwice) {
  for (const bool crashes : {true, false}) {
    for (Index step = 0;; ++step) {
      SCOPED_TRACE(absl::StrCat("update ", step, crashes ? ", crash" : ", refusal"));
      const std::shared_ptr<Store> store = Clone(*store_);
      Index updates = 0;
      const absl::Status status = Append(HookedContext(store, [&](const StoreCall& call) {
        updates += call.is_update ? 1 : 0;
        const bool fails = (call.is_update && updates == step + 1) || (crashes && updates > step);
        return fails ? absl::UnavailableError("injected fault") : call.run();
      }));
      EXPECT_THAT(Contents(store, {.consolidated = true}), testing::AnyOf(old_, new_));

      // The next writer comes to one array alone, and then finds nothing hidden past its shape.
      const std::shared_ptr<Store> alone = Clone(*store);
      Ok(Ok(Open("hooked://root/time", {.writable = true}, HookedContext(alone)))
             .UpdateAttributes({{"seen", true}}));
      const Values settled = Contents(alone, {.consolidated = true});
      EXPECT_THAT(settled, testing::AnyOf(old_, new_));
      EXPECT_EQ(Contents(alone, {.writable = true}), Contents(alone, {.consolidated = true}));
      const View rain =
          Ok(Open("hooked://root/deep/rain", {.writable = true}, HookedContext(alone)));
      EXPECT_EQ(ValuesOf(Ok(rain.Resize({5})))[4], rain.shape()[0] == 5 ? 7 : 0);

      const absl::Status rerun = Append(HookedContext(store));
      EXPECT_TRUE(status.ok() ? absl::IsAborted(rerun) : rerun.ok() || absl::IsAborted(rerun))
          << rerun;
      EXPECT_EQ(Contents(store, {.consolidated = true}), new_);
      EXPECT_EQ(Contents(store, {}), new_);
      ASSERT_FALSE(HasFailure());
      if (updates <= step) break;
    }
  }
}

TEST_P(GroupGrowth, IsNeverConsolidatedHalfway) {
  Index refused = 0;
  const Group other = Ok(OpenGroup(kRoot, {.writable = true}, HookedContext(store_)));
  Ok(Append(HookedContext(store_, [&](const StoreCall& call) {
    // Another thread would wait.
    if (call.is_update && !other.Consolidate().ok()) ++refused;
    EXPECT_THAT(Contents(store_, {.consolidated = true}), testing::AnyOf(old_, new_));
    return call.run();
  })));
  EXPECT_GT(refused, 0);
  EXPECT_EQ(Contents(store_, {.consolidated = true}), new_);
}

INSTANTIATE_TEST_SUITE_P(Formats, GroupGrowth, testing::Values(2, 3));

}  // namespace
}  // namespace ixform::test
