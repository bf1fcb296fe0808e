// What a C++ program has at hand goes in and out without wrapping.

#include <array>
#include <filesystem>
#include <fstream>
#include <span>
#include <type_traits>

#include "ixform/storage/arithmetic.h"
#include "ixform/storage/async.h"
#include "ixform/storage/chain.h"
#include "ixform/storage/npy.h"
#include "ixform/storage/writer.h"
#include "tests/storage/support.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

TEST(ReadInto, FillsVectorsSpansAndArrays) {
  const View view = Counting({2, 2}, {});
  std::vector<float> vector(4);
  Ok(view.ReadInto(vector));
  EXPECT_THAT(vector, ElementsAre(0, 1, 2, 3));
  Ok(At(view, "[0]").ReadInto(std::span(vector).last(2)));
  EXPECT_THAT(vector, ElementsAre(0, 1, 0, 1));
  std::array<int64_t, 2> row{};
  Ok(Chain(view).Select(1).ReadInto(row));
  EXPECT_THAT(row, ElementsAre(2, 3));
  EXPECT_THAT(view.ReadInto(row), FailsWith(kInvalidArgument, "4 elements"));
}

TEST(TypedRead, OutlivesItsResultInALoop) {
  const View view = Counting({4}, {});
  static_assert(!std::is_reference_v<decltype(*view.Read<double>())>);
  static_assert(!std::is_reference_v<decltype(Chain(view).Read<double>().value())>);
  double sum = 0;
  for (const double x : *view.Read<double>()) sum += x;
  for (const double x : view.Read<double>()->span()) sum += x;
  for (const double x : view.Read<double>().value().span()) sum += x;
  EXPECT_EQ(sum, 18);
  for (const Index size : view.Read<double>()->shape()) EXPECT_EQ(size, 4);
}

template <typename T>
concept IsAShift = requires(const View& view, T shift) { view.Roll(shift, 0); };
template <typename T>
concept IsAnAxis = requires(const View& view, T axis) { view.Mean(axis); };
static_assert(IsAShift<int> && IsAShift<size_t> && !IsAShift<double>);
static_assert(IsAnAxis<int> && !IsAnAxis<double>);

TEST(Operands, MayBeVectorsAndTypedArrays) {
  const View view = Counting({4}, {});
  EXPECT_THAT(Ok(Chain(view).GroupBy(std::vector{9, 1, 9, 1}).Sum().Read<int>()),
              ElementsAre(4, 2));
  EXPECT_THAT(Ok(Chain(view * Ok(view.Read<int>())).Read<int>()), ElementsAre(0, 1, 4, 9));
}

TEST(Chain, AppendsExplainsAndSplits) {
  const Chain longer = Chain(Counting({2}, {.chunks = {2}})).Append(std::vector{7, 8});
  EXPECT_THAT(ValuesOf(Ok(longer.view())), ElementsAre(0, 1, 7, 8));
  EXPECT_EQ(Ok(longer.Explain()).chunks_touched, 2);
  EXPECT_THAT(Ok(longer.Split(2))[0], ElementsAre(2, 2));
  EXPECT_THAT(longer.Select(9).Save("never.ixform.json"), FailsWith(kOutOfRange, "9"));
}

TEST(Write, TakesAnArrayOrAViewOfAnyTypeThatFits) {
  const View view = Counting({2, 2}, {.labels = {"y", "x"}});
  Ok(At(view, "[0]").Write(Ok(Ok(At(view, "[1]").Rescale(2.0)).Read())));
  EXPECT_THAT(ValuesOf(view), ElementsAre(4, 6, 2, 3));
  Ok(view.Write(Counting({2, 2}, {.labels = {"x", "y"}})));
  EXPECT_THAT(ValuesOf(view), ElementsAre(0, 2, 1, 3));
  EXPECT_THAT(view.Write(Ok(view.Rescale(0.5))), FailsWith(kInvalidArgument, "0.5"));
  EXPECT_THAT(ValuesOf(view), ElementsAre(0, 2, 1, 3));
}

TEST(Append, TakesWholeSlicesFromAVector) {
  const View longer = Ok(Counting({1, 2}, {}).Append(std::vector<double>{2, 3, 4, 5}));
  EXPECT_THAT(longer.shape(), ElementsAre(3, 2));
  const View wider = Ok(longer.Append(std::vector{7, 8, 9}, 1));
  EXPECT_THAT(ValuesOf(wider), ElementsAre(0, 1, 7, 2, 3, 8, 4, 5, 9));
  EXPECT_THAT(wider.Append(std::vector{1, 2}), FailsWith(kInvalidArgument, "whole slices"));
}

TEST(Futures, TakeVectorsAndGiveTypedArrays) {
  const View view = Counting({2, 2}, {});
  WriteAsync(view, std::vector<double>{5, 6, 7, 8});
  Ok(WriteAsync(At(view, "[1, 1]"), 9).Wait());
  Ok(WriteAsync(At(view, "[0]"), At(view, "[1]")).Wait());
  std::vector<float> seen;
  for (const float value : *ReadAsync<float>(view).Wait()) seen.push_back(value);
  EXPECT_THAT(seen, ElementsAre(7, 9, 7, 9));
  EXPECT_THAT(WriteAsync(view, std::vector{1}).Wait(), FailsWith(kInvalidArgument, "1 values"));
  EXPECT_THAT(WriteAsync(view, 0.5).Wait(), FailsWith(kInvalidArgument, "0.5"));
  EXPECT_THAT(ReadAsync<bool>(view).Wait().status(), FailsWith(kInvalidArgument, "bool"));
}

TEST(Writer, TakesWhatAViewDoesAndStoresItWhenDestroyed) {
  const View view = Counting({2, 2}, {});
  {
    const Writer writer = Ok(Writer::Create(view));
    Ok(writer.Write(Selection().Select(0), std::vector<int64_t>{7, 8}));
    Ok(writer.Write(Selection().Select(1, 0), 9.0));
    EXPECT_THAT(ValuesOf(view), ElementsAre(0, 1, 2, 3));
  }
  EXPECT_THAT(ValuesOf(view), ElementsAre(7, 8, 9, 3));
}

TEST(Locations, MayBePathsAndComeBeforeOptionsAndContext) {
  const std::filesystem::path folder = std::filesystem::path(testing::TempDir()) / "paths";
  const View source = Counting({2, 3}, {.chunks = {1, 1}});
  const Context context;
  Ok(CreateGroup(folder, {.sync = false}, context));
  const View made = Ok(Create(folder / "a", source.shape(), source.dtype(),
                              {.chunks = source.shape(), .overwrite = true}, context));
  EXPECT_EQ(Ok(made.Explain()).chunks_touched, 1);
  Ok(Ok(Open(folder / "a", {.writable = true}, context)).Write(source));
  Ok(Copy(Ok(Open(folder / "a")), folder / "b", {.target = {.overwrite = true}}, context));
  Ok(OpenGroup(folder, {.writable = true}, context));
  Ok(Chain(Open(folder / "b")).Save(folder / "b.ixform.json"));
  EXPECT_EQ(ValuesOf(Ok(Open(folder / "b.ixform.json", context))), ValuesOf(source));
}

TEST(Npy, IsWrittenAndLoadedAgain) {
  const View view = At(Counting({3, 4}, {.chunks = {2, 3}}), "[::-1, 1:].T");
  std::string bytes;
  Ok(WriteNpy(view, [&](std::string_view part) {
    bytes += part;
    return absl::OkStatus();
  }));
  EXPECT_THAT(bytes, testing::HasSubstr("'descr': '<i4'"));
  const std::string path = testing::TempDir() + "/view.npy";
  std::ofstream(path, std::ios::binary) << bytes;
  const View loaded = Ok(LoadNpy(path));
  EXPECT_THAT(loaded.shape(), ElementsAre(3, 3));
  EXPECT_THAT(ValuesOf(loaded), ElementsAre(9, 5, 1, 10, 6, 2, 11, 7, 3));
  std::ofstream(path + ".short", std::ios::binary) << bytes.substr(0, bytes.size() - 1);
  EXPECT_FALSE(LoadNpy(path + ".short").ok());
  EXPECT_THAT(WriteNpy(view, [](std::string_view) { return absl::UnavailableError("full"); }),
              FailsWith(kUnavailable, "full"));
}

}  // namespace
}  // namespace ixform::test
