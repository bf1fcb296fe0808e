// The two dialects.

#include <numeric>

#include "absl/hash/hash.h"
#include "ixform/transform/dims.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

RC_GTEST_PROP(Selection, AgreesWithTheModelFromValuesAndFromText, ()) {
  const Point shape = *Shapes();
  const SelectionCase chosen = *Selections(shape);
  const IndexTransform transform = Ok(chosen.selection.Apply(Whole(shape)));
  const std::vector<Point> all = PointsOf(Whole(shape).domain());
  std::vector<Point> expected;
  expected.reserve(chosen.offsets.size());
  for (const Index offset : chosen.offsets) expected.push_back(all[offset]);
  RC_ASSERT(IndexSpan(transform.domain().shape()) == chosen.shape);
  RC_ASSERT(OutputsOf(transform) == expected);
  RC_ASSERT(Ok(Select(Whole(shape), chosen.text)) == transform);
}

RC_GTEST_PROP(Dims, ASliceWalksFromItsStartAndKeepsItsOrigin, ()) {
  const Index start = Pick(-30, 30);
  const Index step = Pick(1, 5) * (1 - 2 * Pick(0, 1));
  const Index size = Pick(1, 9);
  const Index last = start + step * (size - 1);
  std::vector<Point> expected(size);
  for (Index i = 0; i < size; ++i) expected[i] = {start + step * i};
  const IndexTransform any = IndexTransform::Identity(Ok(IndexDomain::Create({Dimension()})));
  for (const Dims& slice :
       {Dims(0).Sized({start}, {size}, {step}), Dims(0).Closed({start}, {last}, {step}),
        Dims(0).HalfOpen({start}, {last + step}, {step})}) {
    const IndexTransform sliced = Ok(slice.Apply(any));
    RC_ASSERT(OutputsOf(sliced) == expected);
    RC_ASSERT(sliced.domain().origin()[0] == start / step);
  }
}

TEST(Selection, NamesTheCauseOfAnError) {
  const IndexTransform whole = Whole({10, 60}, {"", "level"});
  EXPECT_THAT(
      Select(whole, "[0, 61]"),
      FailsWith(kOutOfRange, R"(index 61 is outside dimension 1 ("level"), which has size 60)"));
  EXPECT_THAT(Select(whole, "[2:8][-7]"), FailsWith(kOutOfRange, "index -7"));
  EXPECT_THAT(Select(whole, "[[3, 10]]"), FailsWith(kOutOfRange, "index 10"));
  EXPECT_THAT(Select(whole, "[[False, True]]"), FailsWith(kOutOfRange, "mask of size 2"));
  EXPECT_THAT(Select(whole, "[::0]"), FailsWith(kInvalidArgument, "zero"));
  EXPECT_THAT(Select(whole, "[99999999999999999999]"), FailsWith(kOutOfRange, "limits"));
  EXPECT_THAT(Select(whole, "[1, 2"), FailsWith(kInvalidArgument, "character 6"));
  EXPECT_THAT(Select(whole, std::string(99, '[')), FailsWith(kInvalidArgument, "limit"));
  EXPECT_THAT(Select(whole, std::string(17 << 20, ' ')), FailsWith(kInvalidArgument, "limit"));
  EXPECT_THAT(Selection().Select(Indices(std::vector<uint64_t>{~uint64_t{0}})).Apply(whole),
              FailsWith(kOutOfRange, "18446744073709551615"));
}

TEST(Selection, KeepsLabels) {
  EXPECT_EQ(Ok(Select(Whole({4, 5, 6}, {"t", "y", "x"}),
                      "[0, ::2].oindex[:, [1, 2]].transpose('x', 'y')"))
                .ToString(),
            R"({"x": [0, 2), "y": [0, 3)} -> (0, 2 * in[1], [[1], [2]]))");
}

TEST(Ranges, AreSlicedSteppedAndReversedInAFewKilobytes) {
  IndexTransform picked;
  const auto work = [&] {
    picked =
        Ok(Select(Whole({4'000'000'000'000}),
                  "[ranges([0, 2000000000000], [1000000000000, 3000000000000])][5:][::7][::-1]"));
    EXPECT_EQ(absl::HashOf(picked), absl::HashOf(Ok(Select(picked, "[::-1][::-1]"))));
    EXPECT_EQ(picked, Ok(Select(picked, "[ranges([0, 100], [100, 285714285714])]")));
  };
  EXPECT_LT(CountAllocations(work).bytes, 20'000);
  EXPECT_THAT(Ok(picked({0})), ElementsAre(2'999'999'999'996));
  EXPECT_THAT(Ok(picked({285'714'285'713})), ElementsAre(5));
  EXPECT_LT(picked.ToString().size(), 200);
}

TEST(IndexArray, FindsRunsInAnyIntegerTypeAndEitherDirection) {
  std::vector<uint32_t> values(145'000);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i / 1450 * 5000 + i % 1450;
  for (int turn = 0; turn < 2; ++turn, std::ranges::reverse(values)) {
    const IndexArray array = Ok(IndexArray::From(values));
    EXPECT_EQ(array.stored_bytes(), 101 * 16);
    EXPECT_TRUE(std::ranges::equal(Ok(array.ToVector()), values));
  }
}

TEST(IndexArray, SlicingCostsTheSameAtAnySize) {
  const auto cost = [](Index size) {
    Point values(size);
    for (Index i = 0; i < size; ++i) values[i] = i * 7 % 10;
    const IndexTransform picked = Ok(Selection().Select(Indices(values)).Apply(Whole({10})));
    return CountAllocations([&] { Ok(Select(picked, "[1::2]")); }).bytes;
  };
  EXPECT_EQ(cost(10), cost(1'000'000));
}

TEST(IndexArray, AnOuterProductStaysFactored) {
  const IndexTransform picked =
      Ok(Select(Whole({9, 9}), ".oindex[[3, 1, 4], [1, 5, 2]].oindex[[2, 0], [1, 1, 0, 2]]"));
  EXPECT_THAT(picked.maps()[0].array().shape(), ElementsAre(2, 1));
  EXPECT_THAT(picked.maps()[1].array().shape(), ElementsAre(1, 4));
}

TEST(IndexArray, ASliceIsCheckedByItsOwnValues) {
  const IndexTransform picked = Ok(Select(Whole({100}), "[[3, 99, 4, 1]]"));
  Ok(Ok(Select(picked, "[::2]")).Then(Whole({5})));
  EXPECT_THAT(picked.Then(Whole({5})), FailsWith(kOutOfRange, "index 99"));
}

std::string Show(const Dims& dims) {
  const IndexTransform start =
      Ok(Dims::All().TranslateTo({-10, 0}).Apply(Whole({20, 6}, {"x", "y"})));
  const absl::StatusOr<IndexTransform> result = dims.Apply(start);
  return result.ok() ? result->ToString() : std::string(result.status().message());
}

TEST(Dims, ASliceKeepsItsOriginRoundedTowardsZero) {
  const std::string expected = R"({"x": [-2, 1), "y": [0, 6)} -> (9 + 3 * in[0], in[1]))";
  EXPECT_EQ(Show(Dims("x").HalfOpen({-7}, {0}, {3})), expected);
  EXPECT_EQ(Show(Dims("x").Closed({-7}, {-1}, {3})), expected);
  EXPECT_EQ(Show(Dims(-2).Sized({-7}, {3}, {3})), expected);
  EXPECT_EQ(Show(Dims("x").Stride({-3})),
            R"({"x": [-3, 4), "y": [0, 6)} -> (10 + -3 * in[0], in[1]))");
}

TEST(Dims, OperationsChain) {
  EXPECT_EQ(Show(Dims("x", "y").Diagonal().Label({"d"}).TranslateBy({1})),
            R"({"d": [1, 7)} -> (9 + in[0], -1 + in[0]))");
  EXPECT_EQ(Show(Dims(0).AddNew().Sized({4}, {2}).MoveToBack()),
            R"({"x": [-10, 10), "y": [0, 6), [4, 6)} -> (10 + in[0], in[1]))");
  EXPECT_EQ(Show(Dims("y").Vindex({Ok(IndexArray::From(Point{5, 0}))})),
            R"({[0, 2), "x": [-10, 10)} -> (10 + in[1], [[5], [0]]))");
  EXPECT_EQ(Show(Dims("y", "x").Transpose().At({1, -1})), "{} -> (9, 1)");
}

TEST(Dims, TheFirstErrorIsReported) {
  EXPECT_EQ(Show(Dims("y").HalfOpen({0}, {7}).Stride({0})),
            R"(dimension 1 ("y"): the slice [0, 7) is outside [0, 6))");
  EXPECT_THAT(Show(Dims("z").At({0})), testing::HasSubstr(R"(labelled "z")"));
  EXPECT_THAT(Show(Dims("y").Oindex({Ok(IndexArray::From(Point{-1, 0}))})),
              testing::HasSubstr("index -1"));
  EXPECT_THAT(Show(Dims(0).TranslateBy({kMaxFiniteIndex})), testing::HasSubstr("overflows"));
}

TEST(Dims, ABackwardSliceMakesTheGivenEndExplicit) {
  EXPECT_THAT(Show(Dims("y").MarkImplicit(true, true).HalfOpen({{}}, {1}, {-1})),
              testing::HasSubstr("[-5*, -1)"));
}

TEST(Domains, IntersectHullSliceAndAlign) {
  const IndexDomain a = Whole({4, 9}, {"x", "y"}).domain();
  const IndexDomain b = Ok(Dims::All().TranslateTo({2}).Apply(Whole({5, 1}))).domain();
  EXPECT_EQ(Ok(Intersect(a, b)).ToString(), R"({"x": [2, 4), "y": [2, 3)})");
  EXPECT_EQ(Ok(Hull(a, b)).ToString(), R"({"x": [0, 7), "y": [0, 9)})");
  EXPECT_EQ(Ok(SliceByDomain(IndexTransform::Identity(a), Whole({2}, {"y"}).domain())),
            Whole({4, 2}, {"x", "y"}));
  EXPECT_THAT(Ok(Ok(Align(Whole({9, 4}, {"y", "x"}).domain(), a))({3, 8})), ElementsAre(8, 3));
  EXPECT_THAT(Ok(Ok(Align(Whole({4, 1}).domain(), a))({3, 8})), ElementsAre(3, 0));
  EXPECT_THAT(Align(Whole({4}).domain(), a), FailsWith(kInvalidArgument, "cannot broadcast"));
}

}  // namespace
}  // namespace ixform::test
