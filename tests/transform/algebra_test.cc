// The laws of the algebra, and its JSON and Eigen forms.

#include "absl/hash/hash.h"
#include "ixform/transform/dims.h"
#include "ixform/transform/eigen.h"
#include "ixform/transform/json.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

bool NearsLimits(const IndexTransform& transform) {
  return std::ranges::any_of(transform.domain().origin(),
                             [](Index i) { return std::abs(i) > 1000; });
}

// Only an offset that no longer fits 64 bits may stop a composition.
IndexTransform Compose(const IndexTransform& first, const IndexTransform& second) {
  absl::StatusOr<IndexTransform> composed = first.Then(second);
  if (NearsLimits(first) || NearsLimits(second)) {
    RC_PRE(!testing::Value(composed, FailsWith(kOutOfRange, "overflows 64 bits")));
  }
  return Ok(std::move(composed));
}

// The same transform, with each index array stored value by value.
IndexTransform Densify(const IndexTransform& transform) {
  RankVector<OutputMap> maps = transform.maps();
  for (OutputMap& map : maps) {
    if (!map.is_array()) continue;
    std::vector<Index> doubled = Ok(map.array().ToVector());
    for (Index& value : doubled) value *= 2;
    const IndexArray dense = Ok(IndexArray::From(doubled, map.array().shape()));
    RC_ASSERT(!dense.is_run_encoded());
    map = OutputMap::Array(dense, map.offset(), map.stride() / 2);
  }
  return Ok(IndexTransform::Create(transform.domain(), maps));
}

RC_GTEST_PROP(Composition, HasAnIdentityOnEachSide, ()) {
  const IndexDomain target = *Domains();
  const IndexTransform transform = *TransformsInto(target);
  RC_ASSERT(Ok(IndexTransform::Identity(transform.domain()).Then(transform)) == transform);
  RC_ASSERT(Ok(transform.Then(IndexTransform::Identity(target))) == transform);
}

RC_GTEST_PROP(Composition, AgreesWithApplyingOneAfterTheOther, ()) {
  const IndexTransform second = *Transforms();
  const IndexTransform first = *TransformsInto(second.domain());
  const IndexTransform composed = Compose(first, second);
  RC_ASSERT(composed.domain() == first.domain());
  for (const Point& point : PointsOf(first.domain())) {
    RC_ASSERT(IndexSpan(Ok(composed(point))) == Evaluate(second, Evaluate(first, point)));
  }
}

RC_GTEST_PROP(Composition, IsAssociative, ()) {
  const IndexTransform c = *Transforms();
  const IndexTransform b = *TransformsInto(c.domain());
  const IndexTransform a = *TransformsInto(b.domain());
  RC_ASSERT(testing::Value(Compose(Compose(a, b), c), SelectsTheSameAs(Compose(a, Compose(b, c)))));
}

RC_GTEST_PROP(Composition, RefusesExactlyTheOutputsThatAreOutOfBounds, ()) {
  const IndexDomain wide = *Domains();
  const IndexTransform first = *TransformsInto(wide);
  RC_PRE(wide.rank() > 0 && wide[0].interval.size() > 1);
  const Index cut = wide[0].interval.inclusive_min() + Pick(1, wide[0].interval.size() - 1);
  const bool keeps_low = Pick(0, 1) == 0;
  const Dims half = keeps_low ? Dims(0).HalfOpen({{}}, {cut}) : Dims(0).HalfOpen({cut}, {{}});
  const bool inside = std::ranges::all_of(
      OutputsOf(first), [&](const Point& output) { return (output[0] < cut) == keeps_low; });
  RC_ASSERT(first.Then(Ok(half.Apply(IndexTransform::Identity(wide)))).ok() == inside);
}

RC_GTEST_PROP(Inverse, UndoesAnyPermutationReversalAndShift, ()) {
  const IndexDomain domain = *Domains();
  RankVector<OutputMap> maps(Pick(0, 1), OutputMap::Constant(Pick(-5, 5)));
  for (int d = 0; d < domain.rank(); ++d) {
    const Index stride = 1 - 2 * Pick(0, 1);
    const Index offset = Pick(0, 9) - stride * domain[d].interval.inclusive_min();
    maps.insert(maps.begin() + Pick(0, std::ssize(maps)), OutputMap::Strided(d, offset, stride));
  }
  const IndexTransform transform = Ok(IndexTransform::Create(domain, maps));
  const IndexTransform inverse = Ok(transform.Inverse());
  RC_ASSERT(Ok(transform.Then(inverse)) == IndexTransform::Identity(domain));
  RC_ASSERT(OutputsOf(Ok(inverse.Then(transform))) == PointsOf(inverse.domain()));
}

RC_GTEST_PROP(OutputBox, IsTheHullOfTheOutputs, ()) {
  const IndexTransform whole = *Transforms();
  const IndexTransform transform = Compose(*TransformsInto(whole.domain()), whole);
  const std::vector<Point> outputs = OutputsOf(transform);
  const IndexDomain box = Ok(transform.OutputBox());
  for (int d = 0; d < box.rank() && !outputs.empty(); ++d) {
    const auto [low, high] = std::ranges::minmax(outputs, {}, [d](const Point& p) { return p[d]; });
    RC_ASSERT(box[d].interval == Ok(IndexInterval::Closed(low[d], high[d])));
  }
}

RC_GTEST_PROP(Json, RoundTripsWithAndWithoutAKind, ()) {
  IndexTransform transform = *Transforms();
  transform = Dims::All()
                  .MarkImplicit(Pick(0, 3) == 3, Pick(0, 3) == 3)
                  .Apply(transform)
                  .value_or(transform);
  nlohmann::json body = nlohmann::json::parse(Ok(TransformToJson(transform)).dump());
  RC_ASSERT(Ok(TransformFromJson(body)) == transform);
  body["kind"] = "transform";
  RC_ASSERT(Ok(TransformFromJson(body)) == transform);
}

RC_GTEST_PROP(Runs, BehaveAsDenseArraysDo, ()) {
  Point starts(Pick(1, 4));
  Point stops;
  for (Index& start : starts) stops.push_back((start = Pick(0, 99)) + Pick(8, 30));
  const IndexArray array = Ok(IndexArray::FromRanges(starts, stops));
  const IndexDomain domain = Ok(IndexDomain::FromShape(array.shape()));
  const IndexTransform runs = Ok(IndexTransform::Create(domain, {OutputMap::Array(array, 5, 2)}));
  RC_ASSERT(array.is_run_encoded());
  const IndexTransform inner = *TransformsInto(domain);
  const IndexTransform a = Compose(inner, runs);
  const IndexTransform b = Compose(inner, Densify(runs));
  RC_ASSERT(a == b);
  RC_ASSERT(absl::HashOf(a) == absl::HashOf(b));
  RC_ASSERT(OutputsOf(a) == OutputsOf(b));
}

RC_GTEST_PROP(Equality, TellsApartTransformsWithOtherOutputs, ()) {
  const IndexTransform outer = *TransformsInto(Ok(IndexDomain::FromShape({2, 2})));
  RC_PRE(outer.input_rank() > 0);
  const IndexTransform a = Ok(Select(outer, "[:]"));
  const IndexTransform b = Ok(Select(outer, "[::-1]"));
  RC_ASSERT(a != b || OutputsOf(a) == OutputsOf(b));
}

RC_GTEST_PROP(Eigen, MapsPointsAsTheTransformDoes, ()) {
  const IndexTransform transform = *Transforms();
  const std::vector<Point> points = PointsOf(transform.domain());
  IndexMatrix matrix(transform.input_rank(), points.size());
  for (size_t i = 0; i < points.size(); ++i)
    std::ranges::copy(points[i], matrix.data() + i * matrix.rows());
  const IndexMatrix mapped = Ok(MapPoints(transform, matrix));
  for (size_t i = 0; i < points.size(); ++i) {
    RC_ASSERT(IndexSpan(mapped.data() + i * mapped.rows(), mapped.rows()) ==
              Evaluate(transform, points[i]));
  }
  const absl::StatusOr<AffineForm> form = ToAffine(transform);
  RC_ASSERT(form.ok() == std::ranges::none_of(transform.maps(), &OutputMap::is_array));
  if (form.ok()) RC_ASSERT(Ok(FromAffine(transform.domain(), *form)) == transform);
}

TEST(Composition, OfStridedTransformsDoesNotAllocate) {
  const IndexTransform outer = Ok(Select(Whole({90, 90, 90, 90}), "[::2, 5:, ::-1].T"));
  const IndexTransform inner = Ok(Select(IndexTransform::Identity(outer.domain()), "[1::3, ::-2]"));
  EXPECT_EQ(CountAllocations([&] { Ok(inner.Then(outer)); }).count, 0);
  EXPECT_GT(CountAllocations([&] { Ok(Select(outer, "[[1, 2]]")); }).count, 0);
}

TEST(Composition, ReplacesImplicitBoundsAndPrefersExplicitOnes) {
  const IndexTransform any = Ok(TransformFromJson(
      {{"input_rank", 1},
       {"output", {{{"input_dimension", 0}, {"stride", -2}}, {{"input_dimension", 0}}}}}));
  const IndexTransform target =
      Ok(Dims(1).MarkImplicit(true, true).TranslateTo({50}).Apply(Whole({9, 9})));
  EXPECT_EQ(Ok(any.Then(target)).domain().ToString(), "{[-4, 1)}");
}

TEST(Composition, ReportsOverflow) {
  const IndexTransform far =
      Ok(Dims(0).Stride({Index{1} << 40}).Apply(Ok(TransformFromJson({{"input_rank", 1}}))));
  EXPECT_THAT(far.Then(far), FailsWith(kOutOfRange, "overflows"));
  EXPECT_THAT(far({Index{1} << 22}), FailsWith(kOutOfRange, "overflows"));
}

TEST(Inverse, SaysWhyThereIsNone) {
  for (const auto& [text, cause] : {std::pair("[::2]", "stride 2"), {"[[1, 0]]", "index array"}}) {
    EXPECT_THAT(Ok(Select(Whole({4}), text)).Inverse(), FailsWith(kInvalidArgument, cause));
  }
  EXPECT_THAT(Ok(Dims(0, 1).Diagonal().Apply(Whole({4, 4}))).Inverse(),
              FailsWith(kInvalidArgument, "both use"));
}

TEST(Json, OmittedBoundsDependOnTheKind) {
  nlohmann::json body = {{"input_exclusive_max", {5}}};
  EXPECT_EQ(Ok(TransformFromJson(body)).domain().ToString(), "{(-inf*, 5)}");
  body["kind"] = "transform";
  EXPECT_EQ(Ok(TransformFromJson(body)).domain().ToString(), "{[0, 5)}");
}

TEST(Json, AMessageMayHoldWhatATransformCannot) {
  const nlohmann::json message = {{"kind", "point"},
                                  {"coords", {std::numeric_limits<Index>::max()}}};
  Ok(NormalizeNdsel(message));
  EXPECT_THAT(TransformFromJson(message), FailsWith(kOutOfRange, "limits"));
}

TEST(Json, IndexArrayBoundsAreCheckedAtOnce) {
  const auto body =
      R"({"input_shape": [2], "output": [{"index_array": [1, 7], "index_array_bounds": [0, 6]}]})"_json;
  EXPECT_THAT(TransformFromJson(body), FailsWith(kOutOfRange, "index 7"));
}

}  // namespace
}  // namespace ixform::test
