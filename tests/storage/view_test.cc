// Reads and writes give the model's values, with no more work than they need.

#include <numeric>

#include "tests/storage/support.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

using nlohmann::json;

CreateOptions PickOptions(const Point& shape) {
  const json codecs[] = {
      json::array(),
      {"zstd"},
      {"blosc"},
      {"shuffle", "gzip", "crc32c"},
      {"delta", "lz4"},
      R"([{"name": "transpose", "configuration": {"order": "F"}}, {"name": "bytes", "configuration": {"endian": "big"}}])"_json};
  CreateOptions options{.fill_value = Pick(0, 1),
                        .codecs = codecs[Pick(0, std::ssize(codecs) - 1)]};
  const Index layout = Pick(0, 3);
  options.zarr_format = layout == 1 ? 2 : 3;
  for (const Index length : shape) {
    const Index size = Pick(1, std::max<Index>(length / 2, 2));
    options.chunks.push_back(layout == 2 ? ChunkSizes(Point{size, 1, length + 1}) : size);
    if (layout == 3) options.shards.emplace_back(size * Pick(1, 3));
  }
  return options;
}

// A stored array, an array in memory, or several of either joined together, that counts up.
View PickView(const Point& shape, const std::vector<int32_t>& values, int depth = 0) {
  const View in_memory = Ok(FromArray(MakeArrayRef(values.data(), shape)));
  const Index kind = Pick(0, shape.empty() || depth == 2 ? 3 : 5);
  if (kind == 3) return Ok(FromArray(Ok(in_memory.Read())));
  if (kind < 3) {
    Context context;
    context.set_cache_bytes(Pick(0, 1) * 2000);
    const View stored = Ok(Create(std::make_shared<WatchedStore>(), "", shape, in_memory.dtype(),
                                  PickOptions(shape), context));
    Ok(stored.Write(MakeArrayRef(values.data(), shape)));
    return stored;
  }
  const auto axis = static_cast<int>(Pick(0, std::ssize(shape) - 1));
  const Index cut = Pick(0, shape[axis]);
  std::vector<View> parts;
  for (const Dims& half : {Dims(axis).HalfOpen({0}, {cut}), Dims(axis).HalfOpen({cut}, {{}})}) {
    const View reversed = At(Ok(in_memory.Apply(half)), "[::-1]");
    const RankVector<Index> part = reversed.shape();
    parts.push_back(
        At(PickView({part.begin(), part.end()}, ValuesOf(reversed), depth + 1), "[::-1]"));
  }
  return Ok(Concat(parts, axis));
}

std::vector<int32_t> Iota(IndexSpan shape, int32_t first = 0) {
  std::vector<int32_t> values(Ok(Whole(shape).domain().CountElements()));
  std::iota(values.begin(), values.end(), first);
  return values;
}

RC_GTEST_PROP(View, ReadsAndWritesWhatTheModelSelects, ()) {
  const Point shape = *Shapes();
  std::vector<int32_t> expected = Iota(shape);
  const View whole = PickView(shape, expected);
  const SelectionCase chosen = *Selections(shape);
  const View view = Ok(whole.Select(chosen.selection));
  RC_ASSERT(std::ranges::equal(ValuesOf(view), chosen.offsets));

  const std::vector<int32_t> values = Iota(chosen.shape, 100'000);
  Ok(view.Write(MakeArrayRef(values.data(), chosen.shape)));
  for (size_t i = 0; i < values.size(); ++i) expected[chosen.offsets[i]] = values[i];
  RC_ASSERT(ValuesOf(whole) == expected);
}

RC_GTEST_PROP(View, ReadsAndWritesThroughAnyTransform, ()) {
  const Point shape = *Shapes();
  std::vector<int32_t> expected = Iota(shape);
  const View whole = PickView(shape, expected);
  const IndexTransform transform = *TransformsInto(whole.domain());
  const View view = Ok(whole.Apply(transform));
  const std::vector<Point> all = PointsOf(whole.domain());
  std::vector<int32_t> offsets;
  for (const Point& output : OutputsOf(transform))
    offsets.push_back(static_cast<int32_t>(std::ranges::lower_bound(all, output) - all.begin()));
  RC_ASSERT(ValuesOf(view) == offsets);

  const std::vector<int32_t> values = Iota(view.shape(), 100'000);
  Ok(view.Write(MakeArrayRef(values.data(), view.shape())));
  for (size_t i = 0; i < values.size(); ++i) expected[offsets[i]] = values[i];
  RC_ASSERT(ValuesOf(whole) == expected);
}

TEST(Read, GivesTheRightResultWhereOtherLibrariesDidNot) {
  const View ten = Counting({10}, {.chunks = {2}});
  EXPECT_THAT(ValuesOf(At(ten, "[-11:-7:-2]")), IsEmpty());
  Ok(Fill(At(ten, "[-11:-7:-2]"), 9));
  EXPECT_EQ(ValuesOf(ten), Iota({10}));
  EXPECT_THAT(ValuesOf(At(ten, "[2:8][2]")), ElementsAre(4));
  EXPECT_THAT(ValuesOf(At(ten, "[2:8][-1]")), ElementsAre(7));
  EXPECT_THAT(ValuesOf(Ok(ten.Select(Indices(std::vector<uint8_t>{7, 2})))), ElementsAre(7, 2));
  const View five = Counting({5}, {.chunks = {2}});
  EXPECT_THAT(ValuesOf(At(five, "[::-1]")), ElementsAre(4, 3, 2, 1, 0));
  EXPECT_THAT(ValuesOf(At(five, "[[4, 1, 1]]")), ElementsAre(4, 1, 1));
  EXPECT_THAT(ValuesOf(At(Counting({2, 2}, {}), "[1:10, 1:10]")), ElementsAre(3));
  EXPECT_THAT(ValuesOf(At(Counting({3, 2}, {}), "[[False, True, False]]")), ElementsAre(2, 3));
  const View apart = At(Counting({5, 6, 7}, {}), "[0, :, [0, 1]]");
  EXPECT_THAT(apart.shape(), ElementsAre(2, 6));
  EXPECT_THAT(ValuesOf(apart), ElementsAre(0, 7, 14, 21, 28, 35, 1, 8, 15, 22, 29, 36));
}

class Work : public testing::Test {
 protected:
  View Make(IndexSpan shape, CreateOptions options) {
    if (options.codecs.is_null()) options.codecs = {"watched"};
    View view = Counting(shape, options, store_, context_);
    store_->Reset();
    return view;
  }

  std::shared_ptr<WatchedStore> store_ = std::make_shared<WatchedStore>();
  std::atomic<Index> decoded_ = 0;
  Context context_ = WatchDecoding(decoded_);
};

TEST_F(Work, ASteppedReadFetchesOnlyTheChunksThatItSelects) {
  const View image = Ok(
      Create(store_, "", {149568, 66369, 3}, DataType::Of<uint8_t>(), {.chunks = {1, 66369, 3}}));
  store_->Reset();
  const View rows = At(image, "[::2][::256]");
  EXPECT_EQ(Ok(rows.Explain()).chunks_touched, 293);
  EXPECT_EQ(store_->steps, 0);
  Ok(rows.Read());
  EXPECT_EQ(store_->opens, 293);
  Ok(At(image, "[::149568]").Read());
  EXPECT_EQ(store_->opens, 294);
}

TEST_F(Work, AnEmptySelectionDoesNoIo) {
  const View view = Make({10, 3}, {});
  EXPECT_THAT(Ok(At(view, "[[]]").Read()).shape(), ElementsAre(0, 3));
  EXPECT_THAT(Ok(At(view, "[6:3, 0]").Read()).shape(), ElementsAre(0));
  EXPECT_EQ(store_->steps, 0);
}

TEST_F(Work, AGatherFetchesEachShardIndexAndEachInnerChunkOnce) {
  const View view = Make({80'000}, {.chunks = {2000}, .shards = {20'000}});
  for (const char* selection : {"[ranges([5, 1990, 7000, 61000], [900, 2100, 7001, 61500])]",
                                "[[61000, 7000, 5, 2000, 6, 7001]]"}) {
    store_->Reset();
    decoded_ = 0;
    Ok(At(view, selection).Read());
    EXPECT_EQ(store_->opens, 2);
    EXPECT_EQ(decoded_, 4);
    EXPECT_EQ(store_->bytes_read, 2 * (10 * 16 + 4) + 4 * 8000);
  }
}

TEST_F(Work, OneOuterIndexCostsWhatASliceDoes) {
  const View view = Make({40, 40}, {.chunks = {2, 40}, .shards = {20, 40}});
  Ok(At(view, "[0:1]").Read());
  const Index bytes = store_->bytes_read.exchange(0);
  Ok(At(view, ".oindex[[0]]").Read());
  EXPECT_EQ(store_->bytes_read, bytes);
}

TEST_F(Work, UncompressedDataIsReadByRange) {
  EXPECT_EQ(ValuesOf(At(Make({100, 5000}, {.chunks = {100, 5000}, .codecs = json::array()}),
                        "[::50, 7:10]"))
                .back(),
            250'009);
  EXPECT_EQ(store_->bytes_read, 2 * 3 * 4);
}

TEST_F(Work, BloscReadsOnlyTheBlocksThatAreNeeded) {
  const View view = Make({4'000'000}, {.chunks = {4'000'000}, .codecs = {"blosc"}});
  Ok(view.Read());
  const Index whole = store_->bytes_read.exchange(0);
  EXPECT_THAT(ValuesOf(At(view, "[3000000]")), ElementsAre(3'000'000));
  EXPECT_LT(store_->bytes_read, whole / 4);
}

TEST_F(Work, ABatchDecodesASharedChunkOnce) {
  const View view = Make({40}, {.chunks = {10}});
  const std::vector<Array> arrays = Ok(ReadBatch({At(view, "[5:15]"), At(view, "[[12, 25]]")}));
  EXPECT_THAT(Ok(arrays[1].Values<int32_t>()), ElementsAre(12, 25));
  EXPECT_EQ(decoded_, 3);
}

TEST_F(Work, TheCacheKeepsToItsBudgetAndSeesWrites) {
  context_.set_cache_bytes(10'000);
  const View view = Make({4000}, {.chunks = {1000}});
  for (const char* selection : {"[0]", "[1000]", "[1]", "[1001]"}) Ok(At(view, selection).Read());
  EXPECT_EQ(decoded_, 2);
  for (const char* selection : {"[2000]", "[0]"}) Ok(At(view, selection).Read());
  EXPECT_EQ(decoded_, 4);
  Ok(Fill(At(view, "[0]"), 7));
  EXPECT_THAT(ValuesOf(At(view, "[:2]")), ElementsAre(7, 1));
}

TEST_F(Work, ACoveredChunkIsNotReadFirst) {
  Ok(Fill(At(Make({30}, {.chunks = {10}}), "[5:]"), 1));
  EXPECT_EQ(store_->updates, 3);
  EXPECT_EQ(store_->updates_that_read, 1);
}

TEST_F(Work, AChunkPastTheShapeIsReadFirstSinceAnAppendMayFillIt) {
  Ok(Fill(At(Make({25}, {.chunks = {10}}), "[10:]"), 1));
  EXPECT_EQ(store_->updates, 2);
  EXPECT_EQ(store_->updates_that_read, 1);
}

TEST_F(Work, UntouchedInnerChunksAreNotDecoded) {
  const View view = Make({100}, {.chunks = {10}, .shards = {100}});
  Ok(Fill(At(view, "[15:30]"), 1));
  EXPECT_EQ(decoded_, 1);
  EXPECT_THAT(ValuesOf(At(view, "[14::15]")), ElementsAre(14, 1, 44, 59, 74, 89));
}

TEST_F(Work, AConcatenationReachesOnlyTheMembersThatItTouches) {
  const View member = Make({10}, {});
  const auto cost = [&](size_t count) {
    const View joined = Ok(Stack(std::vector(count, member)));
    store_->Reset();
    const size_t bytes = CountAllocations([&] {
                           EXPECT_THAT(ValuesOf(At(joined, "[7, 3]")), ElementsAre(3));
                         }).bytes;
    EXPECT_EQ(store_->opens, 1);
    return bytes;
  };
  const size_t with_ten = cost(10);
  EXPECT_LE(cost(10'000), with_ten);
}

TEST(Concat, NestsToAnyDepth) {
  const View one = Counting({1}, {});
  View joined = At(Counting({3}, {}), "[2:]");
  for (int i = 0; i < 20'000; ++i) joined = Ok(Concat({joined, one}));
  EXPECT_THAT(ValuesOf(At(joined, "[:2]")), ElementsAre(2, 0));
}

TEST(Read, RefusesAWrongTypeOrShape) {
  const View view = Counting({2}, {});
  float reals[2];
  int32_t integers[3];
  EXPECT_THAT(view.ReadInto(MakeArrayRef(reals, {2})), FailsWith(kInvalidArgument, "float32"));
  EXPECT_THAT(view.ReadInto(MakeArrayRef(integers, {3})), FailsWith(kInvalidArgument, "(3,)"));
  EXPECT_THAT(Ok(view.Read()).Values<float>(), FailsWith(kInvalidArgument, "int32"));
  const View huge = Ok(Create(MakeMemoryStore(), "", {Index{1} << 60}, view.dtype()));
  EXPECT_THAT(huge.Read(), FailsWith(kResourceExhausted, "memory"));
}

TEST(Read, TurnsTheExceptionOfAnExtensionIntoAStatus) {
  Context context;
  context.AddStore("odd", [](const std::string&) -> std::shared_ptr<Store> {
    throw std::runtime_error("broken");
  });
  EXPECT_THAT(Open("odd://a", context), FailsWith(kInvalidArgument, "broken"));
}

}  // namespace
}  // namespace ixform::test
