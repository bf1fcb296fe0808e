// The ways to choose dimensions and to give their arguments, and the operations on domains.

#include "ixform/transform/dims.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "ixform/testing/model.h"
#include "ixform/transform/selection.h"

namespace ixform::test {
namespace {

IndexTransform Cube() {
  return IndexTransform::Identity(IndexDomain::FromShape({2, 3, 4}, {"z", "y", "x"}).value());
}

static_assert(std::is_constructible_v<Slice, int, int>);
static_assert(!std::is_constructible_v<Slice, int, double>);
static_assert(!std::is_constructible_v<Dims, double>);

template <typename T>
concept IsABound = requires(const Dims& dims, T stop) { dims.HalfOpen({0, {}}, {1, stop}); };
static_assert(IsABound<int> && IsABound<std::optional<Index>> && !IsABound<double>);

static_assert(!IsABound<std::optional<double>>);

TEST(Integers, ThatAreTooLargeDoNotWrap) {
  EXPECT_EQ(Selection().Select(Slice(0, SIZE_MAX)).Apply(Cube()),
            Selection().Select().Apply(Cube()));
  EXPECT_FALSE(Dims(Index{1} << 32).At(0).Apply(Cube()).ok());
  EXPECT_FALSE(Dims(0).TranslateBy({SIZE_MAX}).Apply(Cube()).ok());
}

TEST(DimsArguments, MayBeAnyRange) {
  const IndexTransform moved = Dims::All().TranslateBy(std::vector{1, 2, 3}).Apply(Cube()).value();
  EXPECT_EQ(Dims::All().TranslateTo(moved.domain().origin()).Apply(Cube()).value(), moved);
  EXPECT_EQ(Dims("z").Mask(std::vector{false, true}).Apply(Cube())->domain().shape()[0], 1);
}

TEST(DimsRange, CountsAsASliceOfTheDimensionsDoes) {
  const auto left = [](const Dims& dims) { return dims.At(1).Apply(Cube())->domain().ToString(); };
  EXPECT_EQ(left(Dims::Range(1, {})), left(Dims("y", "x")));
  EXPECT_EQ(left(Dims::Range(-2, -1)), left(Dims("y")));
  EXPECT_EQ(Dims::Range({}, {}, -1).Transpose().Apply(Cube()),
            Dims(2, 1, 0).Transpose().Apply(Cube()));
  EXPECT_FALSE(Dims::Range(0, 4).Apply(Cube()).ok());
  EXPECT_FALSE(Dims::Range(0, 2, 0).Apply(Cube()).ok());
}

TEST(DimsArguments, MayBeOneNumberForAllDimensions) {
  EXPECT_EQ(Dims("y", "x").HalfOpen(1, 3).TranslateTo(0).Stride(2).Apply(Cube()),
            Dims("y", "x").HalfOpen({1}, {3}).TranslateTo({0}).Stride({2}).Apply(Cube()));
}

TEST(DimsMask, KeepsTheTruePositionsWhereItsDimensionsWere) {
  const bool corners[] = {true,  false, false, false, false, false,
                          false, false, false, false, false, true};
  const IndexTransform picked = Dims("y", "x").Mask(corners, {3, 4}).Apply(Cube()).value();
  EXPECT_EQ(OutputsOf(picked), (std::vector<Point>{{0, 0, 0}, {0, 2, 3}, {1, 0, 0}, {1, 2, 3}}));
  EXPECT_FALSE(Dims("x").Mask(corners, {3, 4}).Apply(Cube()).ok());
  EXPECT_FALSE(Dims("y", "x").Mask(corners, {4, 3}).Apply(Cube()).ok());
}

TEST(DimsPoints, TakeTheirCoordinatesFromTheLastAxis) {
  const IndexArray points = IndexArray::From(std::vector{3, 0, 2, 1}, {2, 2}).value();
  const IndexTransform picked = Dims("x", "z").Points(points).Apply(Cube()).value();
  EXPECT_THAT(picked({1, 2}).value(), testing::ElementsAre(1, 2, 2));
  EXPECT_FALSE(Dims::All().Points(points).Apply(Cube()).ok());
}

TEST(Domains, MergeWhatEitherKnowsAndRefuseAConflict) {
  const IndexDomain known = IndexDomain::FromShape({2, 3}).value();
  const Dimension open{IndexInterval(), true, true, "y"};
  const IndexDomain merged = Merge(known, IndexDomain::Create({open, known[1]}).value()).value();
  EXPECT_EQ(absl::StrCat(merged), R"({"y": [0, 2), [0, 3)})");
  EXPECT_FALSE(Merge(known, IndexDomain::FromShape({2, 4}).value()).ok());
}

TEST(Domains, AreVisitedInCOrder) {
  const IndexDomain domain = Dims::All().TranslateBy(-1).Apply(Cube())->domain();
  std::vector<Point> points;
  ASSERT_TRUE(
      domain.ForEachPoint([&](IndexSpan point) { points.emplace_back(point.begin(), point.end()); })
          .ok());
  EXPECT_EQ(points, PointsOf(domain));
}

TEST(PropagateBounds, ReplacesImplicitBoundsByThoseOfTheOutputs) {
  const IndexDomain open = IndexDomain::Create({{IndexInterval(), true, true}}).value();
  const IndexTransform even = IndexTransform::Create(open, {OutputMap::Strided(0, 0, 2)}).value();
  EXPECT_EQ(PropagateBounds(even, IndexDomain::FromShape({9}).value())->domain().ToString(),
            "{[0, 5)}");
}

}  // namespace
}  // namespace ixform::test
