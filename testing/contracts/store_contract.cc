#include "ixform/testing/contracts/store_contract.h"

#include <algorithm>
#include <optional>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/transform/internal/status.h"

namespace ixform::test {
namespace {

using internal::AsMutableBytes;
using testing::UnorderedElementsAre;

constexpr int kThreads = 4;

// No stretch of it repeats soon, so that bytes from a wrong offset differ.
std::string Varied(Index size) {
  std::string text(size, '\0');
  for (Index i = 0; i < size; ++i) text[i] = static_cast<char>(i + i / 251);
  return text;
}

absl::StatusOr<std::string> ReadRange(const Handle& handle, ByteRange range) {
  std::string text(range.size, '?');
  IXFORM_RETURN_IF_ERROR(handle.Read({{range.offset, AsMutableBytes(text)}}));
  return text;
}

// What a test can compare: the contents, "(absent)" or the error.
std::string Get(const Store& store, std::string_view key,
                ByteRange first_read = Store::kWholeObject) {
  const absl::StatusOr<std::unique_ptr<Handle>> handle = store.Open(key, first_read);
  if (!handle.ok()) return handle.status().ToString();
  if (*handle == nullptr) return "(absent)";
  const absl::StatusOr<std::string> text = ReadRange(**handle, {0, (*handle)->size()});
  return text.ok() ? *text : text.status().ToString();
}

absl::Status Set(Store& store, std::string_view key, const Store::Contents& contents) {
  return store.Update(key, /*needs_current=*/false, [&](const Handle*) { return contents; });
}

bool IsReadOnly(Store& store) { return absl::IsFailedPrecondition(Set(store, "unused", {})); }

void RunInThreads(const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) threads.emplace_back(body, i);
}

}  // namespace

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(StoreContract);

TEST_P(StoreContract, TellsAnAbsentObjectFromAnEmptyOne) {
  const auto store = GetParam()({{"a/empty", ""}, {"a/b", "text"}});
  EXPECT_EQ(Get(*store, "a/b"), "text");
  EXPECT_EQ(Get(*store, "a/empty"), "");
  EXPECT_EQ(Get(*store, "a/empty", {-16, 16}), "");
  EXPECT_EQ(Get(*store, "a/c"), "(absent)");
  EXPECT_EQ(Get(*store, "nowhere/0/0", {-16, 16}), "(absent)");
}

TEST_P(StoreContract, KeepsOddKeysApart) {
  const Objects objects = {{"a b", "1"}, {"a%20b", "2"}, {"a+b", "3"}, {"a?b#c", "4"}, {"é", "5"}};
  const auto store = GetParam()(objects);
  for (const auto& [key, contents] : objects) EXPECT_EQ(Get(*store, key), contents) << key;
}

TEST_P(StoreContract, TakesTheFirstReadOnlyAsAHint) {
  const std::string contents = Varied(5000);
  const auto store = GetParam()({{"key", contents}});
  for (const ByteRange hint :
       {ByteRange{0, 1}, {100, 50}, {-8, 8}, {-9000, 9000}, {4990, 100}, {6000, 10}}) {
    EXPECT_TRUE(Get(*store, "key", hint) == contents) << hint.size << " bytes at " << hint.offset;
  }
}

TEST_P(StoreContract, FillsRequestsInAnyOrder) {
  const std::string contents = Varied(300'000);
  const auto store = GetParam()({{"key", contents}});
  const auto handle = store->Open("key", {0, 1});
  ASSERT_TRUE(handle.ok() && *handle) << handle.status();
  const std::vector<ByteRange> ranges = {{299'990, 10}, {0, 7},  {7, 9}, {150'000, 70'000},
                                         {5, 100},      {40, 0}, {0, 7}};
  std::vector<std::string> texts(ranges.size());
  std::vector<ReadRequest> requests;
  for (size_t i = 0; i < ranges.size(); ++i) {
    texts[i].resize(ranges[i].size);
    requests.push_back({ranges[i].offset, AsMutableBytes(texts[i])});
  }
  ASSERT_EQ((*handle)->Read(requests), absl::OkStatus());
  for (size_t i = 0; i < ranges.size(); ++i)
    EXPECT_TRUE(texts[i] == contents.substr(ranges[i].offset, ranges[i].size)) << "request " << i;
}

TEST_P(StoreContract, HandlesOutliveTheStoreAndServeManyThreads) {
  const std::string contents = Varied(100'000);
  auto store = GetParam()({{"key", contents}});
  const auto handle = store->Open("key", {0, 1});
  ASSERT_TRUE(handle.ok() && *handle) << handle.status();
  store.reset();
  RunInThreads([&](int thread) {
    for (Index offset = thread; offset < 90'000; offset += 9001)
      EXPECT_EQ(ReadRange(**handle, {offset, 20}).value_or("failed"), contents.substr(offset, 20));
  });
}

TEST_P(StoreContract, ListsOnlyTheNamesDirectlyBelow) {
  const auto store = GetParam()({{"top", "1"}, {"a/x", "2"}, {"a/y/0", "3"}, {"ab/z", "4"}});
  const absl::StatusOr<std::vector<std::string>> top = store->List("");
  if (absl::IsUnimplemented(top.status())) GTEST_SKIP() << "the store cannot list";
  ASSERT_TRUE(top.ok()) << top.status();
  const std::vector<std::string> failed = {"failed"};
  EXPECT_THAT(*top, UnorderedElementsAre("a/", "ab/", "top"));
  EXPECT_THAT(store->List("a/").value_or(failed), UnorderedElementsAre("x", "y/"));
  EXPECT_THAT(store->List("nowhere/").value_or(failed), testing::IsEmpty());
}

TEST_P(StoreContract, CreatesReplacesAndDeletes) {
  const auto store = GetParam()({});
  if (IsReadOnly(*store)) GTEST_SKIP() << "the store is read-only";
  EXPECT_EQ(Set(*store, "a/b", {{"one", "", " two"}}), absl::OkStatus());
  EXPECT_EQ(Get(*store, "a/b"), "one two");
  EXPECT_EQ(Set(*store, "a/b", {{"3"}}), absl::OkStatus());
  EXPECT_EQ(Get(*store, "a/b"), "3");
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_EQ(Set(*store, "a/b", std::nullopt), absl::OkStatus());
    EXPECT_EQ(Get(*store, "a/b"), "(absent)");
  }
}

TEST_P(StoreContract, AFailedUpdateChangesNothing) {
  const auto store = GetParam()({{"key", "old"}});
  if (IsReadOnly(*store)) GTEST_SKIP() << "the store is read-only";
  const auto fail = [](const Handle*) { return absl::DataLossError("no contents"); };
  EXPECT_TRUE(absl::IsDataLoss(store->Update("key", /*needs_current=*/true, fail)));
  EXPECT_EQ(Get(*store, "key"), "old");
}

TEST_P(StoreContract, AHandleNeverMixesVersions) {
  const std::string old(200'000, 'o');
  const auto store = GetParam()({{"key", old}});
  if (IsReadOnly(*store)) GTEST_SKIP() << "the store is read-only";
  const auto handle = store->Open("key", {0, 1});
  ASSERT_TRUE(handle.ok() && *handle) << handle.status();
  ASSERT_EQ(Set(*store, "key", {{std::string(old.size(), 'n')}}), absl::OkStatus());
  const absl::StatusOr<std::string> tail = ReadRange(**handle, {199'997, 3});
  if (!absl::IsAborted(tail.status())) {
    EXPECT_EQ(tail.value_or("failed"), "ooo") << tail.status();
  }
}

TEST_P(StoreContract, ConcurrentUpdatesLoseNothing) {
  constexpr int kEach = 5;
  const auto store = GetParam()({});
  if (IsReadOnly(*store)) GTEST_SKIP() << "the store is read-only";
  RunInThreads([&](int thread) {
    const auto append = [thread](const Handle* current) -> absl::StatusOr<Store::Contents> {
      std::vector<std::string> parts(1);
      if (current != nullptr) {
        IXFORM_ASSIGN_OR_RETURN(parts[0], ReadRange(*current, {0, current->size()}));
      }
      parts.push_back(absl::StrCat(thread));
      return parts;
    };
    for (int i = 0; i < kEach; ++i)
      EXPECT_EQ(store->Update("log", /*needs_current=*/true, append), absl::OkStatus());
  });
  const std::string log = Get(*store, "log");
  for (int thread = 0; thread < kThreads; ++thread)
    EXPECT_EQ(std::ranges::count(log, '0' + thread), kEach) << log;
}

}  // namespace ixform::test
