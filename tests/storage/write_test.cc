// Writes lose nothing.

#include <cmath>
#include <numeric>

#include "ixform/storage/zarr/writers_lease.h"
#include "tests/storage/support.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

View Reals(IndexSpan shape, const CreateOptions& options) {
  return Ok(Create(MakeMemoryStore(), "", shape, DataType::Of<double>(), options));
}

TEST(Write, LeavesNoFillValueInAShardThatItCovers) {
  const View view = Reals({4, 4}, {.chunks = {2, 2}, .shards = {4, 2}, .fill_value = NAN});
  const double one = 1;
  Ok(view.Write(MakeArrayRef(&one, {})));
  const Array values = Ok(view.Read());
  EXPECT_THAT(Ok(values.Values<double>()), testing::Each(1));
}

TEST(Write, KeepsTheSignOfZero) {
  const View view = Reals({2}, {.fill_value = 0.0});
  const double zero = -0.0;
  Ok(view.Write(MakeArrayRef(&zero, {})));
  const Array values = Ok(view.Read());
  EXPECT_TRUE(std::signbit(Ok(values.Values<double>())[1]));
}

TEST(Write, LetsTheLastOfManyDuplicatesWin) {
  const View view = Counting({100}, {.chunks = {7}, .shards = {21}});
  std::vector<int32_t> indices(5000);
  std::vector<int32_t> values(5000);
  std::vector<int32_t> expected(100);
  for (int32_t i = 0; i < 5000; ++i) expected[indices[i] = i * 37 % 100] = values[i] = i;
  Ok(Ok(view.Select(Indices(indices))).Write(MakeArrayRef(values.data(), {5000})));
  EXPECT_EQ(ValuesOf(view), expected);
}

TEST(Write, DoesNotTakeEqualCountsForCoverage) {
  const View view = Counting({2}, {.chunks = {2}});
  Ok(Fill(At(view, "[[0, 0]]"), 9));
  EXPECT_THAT(ValuesOf(view), ElementsAre(9, 1));
}

TEST(Write, ThroughAStaleViewKeepsWhatTheArrayHasGained) {
  const View stale = Counting({3}, {.chunks = {4}});
  const View grown = Ok(stale.Resize({4}));
  Ok(Fill(At(grown, "[3]"), 7));
  Ok(Fill(stale, 1));
  EXPECT_THAT(ValuesOf(grown), ElementsAre(1, 1, 1, 7));
}

TEST(Resize, ErasesWhatFallsOutside) {
  for (const CreateOptions& options :
       {CreateOptions{.chunks = {2, 3}}, {.chunks = {1, 3}, .shards = {2, 6}}}) {
    const View view = Counting({4, 6}, options);
    Ok(Fill(view, 1));
    const std::vector<int32_t> values = ValuesOf(Ok(Ok(view.Resize({1, 1})).Resize({4, 6})));
    EXPECT_EQ(std::accumulate(values.begin(), values.end(), 0), 1);
  }
}

TEST(Write, AFaultAtAnyStepLeavesEachShardWhollyOldOrNew) {
  const std::string folder = testing::TempDir() + "/faults";
  const auto store = std::make_shared<WatchedStore>(Ok(OpenFileStore(folder, /*sync=*/false)));
  const View view =
      Counting({3, 6}, {.chunks = {1, 2}, .shards = {1, 6}, .overwrite = true}, store);
  // So that every look is made, however little time has passed since the last.
  const ixform::internal::WritersLease::Suspension no_leases;
  Index faults = 0;
  for (;; ++faults) {
    Ok(Fill(view, 1));
    store->Reset();
    store->failing_step = faults;
    const absl::Status status = Fill(At(view, "[:, 1:4]"), 2);
    store->failing_step = -1;
    const auto is_new = ElementsAre(1, 2, 2, 2, 1, 1);
    for (int row = 0; row < 3; ++row) {
      const std::vector<int32_t> values = ValuesOf(Ok(view.Select(row)));
      EXPECT_TRUE(testing::Value(values, is_new) || (!status.ok() && values == std::vector(6, 1)));
    }
    if (status.ok()) break;
    EXPECT_THAT(status, FailsWith(kUnavailable, "injected fault"));
  }
  // A look at the claim and the metadata has 3 steps. One comes first, one last, and two with each
  // shard: when it is encoded, and before it is renamed.
  EXPECT_EQ(faults, (2 + 2 * 3) * 3 + 3 * 4);
}

TEST(Read, AFaultAtAnyStepIsAnErrorAndNeverAFillValue) {
  const auto store = std::make_shared<WatchedStore>();
  const View view = Counting({2, 6}, {.chunks = {1, 2}, .shards = {1, 6}}, store);
  store->Reset();
  Ok(view.Read());
  for (Index step = store->steps; step-- > 0;) {
    store->Reset();
    store->failing_step = step;
    EXPECT_THAT(view.Read(), FailsWith(kUnavailable, "injected fault"));
  }
}

TEST(Copy, StoresAViewInBlocksThatFitTheMemory) {
  const View source = At(Counting({40, 50}, {.chunks = {1, 50}}), "[::-1].T");
  Index largest = 0;
  Index before = 0;
  const auto progress = [&](Index done, Index /*total*/) {
    largest = std::max(largest, done - std::exchange(before, done));
  };
  const CopyOptions options{{.chunks = {2, 40}, .overwrite = true, .sync = false}, 2000, progress};
  EXPECT_EQ(ValuesOf(Ok(Copy(source, testing::TempDir() + "/copy", options))), ValuesOf(source));
  EXPECT_LE(largest, 1500);
}

TEST(Strings, AreWrittenAndOutliveTheirChunks) {
  const DataType type = Ok(DataType::Parse("string"));
  const View view =
      Ok(Create(MakeMemoryStore(), "", {3}, type, {.chunks = {2}, .fill_value = "none"}));
  const Array values = Ok(Array::Allocate(type, {}));
  Ok(values.Values<std::string_view>())[0] = "text";
  Ok(At(view, "[1]").Write(values.ref()));
  const Array read = Ok(view.Read());
  EXPECT_THAT(Ok(read.Values<std::string_view>()), ElementsAre("none", "text", "none"));
  EXPECT_THAT(view.ReadInto(read.ref()), FailsWith(kInvalidArgument, "variable length"));
}

}  // namespace
}  // namespace ixform::test
