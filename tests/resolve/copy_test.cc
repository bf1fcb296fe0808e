// Moving a piece's elements, and where selections meet.

#include "ixform/resolve/copy.h"

#include <numeric>
#include <set>

#include "gmock/gmock.h"
#include "ixform/resolve/overlap.h"
#include "ixform/testing/generators.h"
#include "ixform/transform/dims.h"

namespace ixform::test {
namespace {

IndexDomain BoxOf(const Point& shape) { return IndexDomain::FromShape(shape).value(); }

Index OffsetIn(IndexSpan shape, IndexSpan point) {
  Index offset = 0;
  for (size_t d = 0; d < shape.size(); ++d) offset = offset * shape[d] + point[d];
  return offset;
}

RC_GTEST_PROP(PieceCopy, ReadsAndWritesAsTheModelDoes, ()) {
  const Point shape = *Shapes();
  const IndexTransform transform = *TransformsInto(BoxOf(shape));
  const ChunkGrid grid = *Grids(shape);
  const std::vector<Point> outputs = OutputsOf(transform);
  std::vector<Index> values(outputs.size());
  std::iota(values.begin(), values.end(), 1);
  std::vector<Index> expected_read;
  std::map<Index, Index> expected_written;
  for (size_t i = 0; i < outputs.size(); ++i) {
    expected_read.push_back(OffsetIn(shape, outputs[i]));
    expected_written[expected_read.back()] = -values[i];
  }
  for (Index& value : values) value = -value;

  std::vector<Index> read(outputs.size());
  std::map<Index, Index> written;
  for (const Piece& piece : Plan::Create(transform, grid).value()) {
    const RankVector<Index> size = grid.ClippedShape(piece.chunk());
    std::vector<Index> chunk;
    for (Point point : PointsOf(IndexDomain::FromShape(size).value())) {
      for (size_t d = 0; d < point.size(); ++d) point[d] += grid.ChunkOrigin(piece.chunk())[d];
      chunk.push_back(OffsetIn(shape, point));
    }
    const std::vector<Index> before = chunk;
    RC_ASSERT(CopyFromChunk(piece, Dense(before, size), Dense(read, transform.domain())).ok());
    RC_ASSERT(CopyToChunk(piece, Dense(values, transform.domain()), Dense(chunk, size)).ok());
    for (size_t i = 0; i < chunk.size(); ++i) {
      if (chunk[i] != before[i]) written[before[i]] = chunk[i];
    }
  }
  RC_ASSERT(read == expected_read);
  RC_ASSERT(written == expected_written);
}

TEST(PieceCopy, RefusesAnArrayThatIsTooSmall) {
  const Plan plan =
      Plan::Create(IndexTransform::Identity(BoxOf({4})), ChunkGrid::Regular({4}).value()).value();
  std::vector<int> three(3);
  std::vector<int> four(4);
  for (const Piece& piece : plan) {
    EXPECT_FALSE(CopyFromChunk(piece, Dense(three, {3}), Dense(four, {4})).ok());
    EXPECT_FALSE(CopyFromChunk(piece, Dense(four, {4}), Dense(three, {4})).ok());
  }
}

TEST(StridedForm, GivesTheOffsetAndStepsOfASliceButNotOfAnArray) {
  const IndexTransform all = IndexTransform::Identity(BoxOf({10, 20}));
  const IndexTransform sliced = Dims::All().HalfOpen({2, 19}, {8, 4}, {3, -5}).Apply(all).value();
  const StridedForm form = ToStridedForm(sliced, {80, 4}).value();
  EXPECT_THAT(form.shape, testing::ElementsAre(2, 3));
  EXPECT_EQ(form.offset, 2 * 80 + 19 * 4);
  EXPECT_THAT(form.strides, testing::ElementsAre(240, -20));
  EXPECT_FALSE(ToStridedForm(Selection().Select(Indices({3, 1})).Apply(all).value(), {80, 4}));
}

RC_GTEST_PROP(Overlap, AgreesWithComparingEveryPoint, ()) {
  const IndexDomain array = BoxOf(*Shapes());
  const IndexTransform a = *TransformsInto(array);
  const IndexTransform b = *TransformsInto(array);
  const std::vector<Point> ours = OutputsOf(a);
  const std::set<Point> known(ours.begin(), ours.end());
  const auto is_known = [&](const Point& point) { return known.contains(point); };
  RC_ASSERT(Overlap(a, b).value() == std::ranges::any_of(OutputsOf(b), is_known));
}

TEST(Overlap, OfSlicesDoesNotVisitTheirPoints) {
  const IndexTransform all = IndexTransform::Identity(BoxOf({Index{1} << 60}));
  const auto every = [&](Index first, Index step) {
    return Selection().Select(Slice(first, {}, step)).Apply(all).value();
  };
  EXPECT_TRUE(Overlap(every(5, 1000003), every(7, 999983)).value());
  EXPECT_FALSE(Overlap(every(1, 6), every(2, 9)).value());
}

RC_GTEST_PROP(PointsWithin, AreThoseWhoseOutputsLieInTheBox, ()) {
  const IndexDomain array = BoxOf(*Shapes());
  const IndexTransform transform = *TransformsInto(array);
  RankVector<Dimension> sides = array.dimensions();
  for (Dimension& side : sides) {
    const Index size = side.interval.size();
    side.interval =
        IndexInterval::HalfOpen(internal::Pick(-1, size / 2), internal::Pick(size / 2, size + 1))
            .value();
  }
  const IndexDomain box = IndexDomain::Create(sides).value();
  std::vector<Point> expected;
  for (const Point& point : PointsOf(transform.domain())) {
    const RankVector<Index> output = transform(point).value();
    bool is_inside = true;
    for (int d = 0; d < box.rank(); ++d) is_inside &= box[d].interval.Contains(output[d]);
    if (is_inside) expected.push_back(point);
  }
  const std::optional<IndexTransform> part = PointsWithin(transform, box).value();
  std::vector<Point> found = part ? OutputsOf(*part) : std::vector<Point>();
  std::ranges::sort(found);
  RC_ASSERT(found == expected);
}

}  // namespace
}  // namespace ixform::test
