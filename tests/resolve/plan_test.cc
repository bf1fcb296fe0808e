#include <set>

#include "ixform/resolve/cost.h"
#include "ixform/resolve/split.h"
#include "ixform/transform/dims.h"
#include "tests/support.h"

namespace ixform::test {
namespace {

ChunkGrid Regular(IndexSpan chunks) { return Ok(ChunkGrid::Regular(chunks)); }

RC_GTEST_PROP(Plan, PlacesEachElementOnceInTheRightChunk, ()) {
  const Point shape = *Shapes();
  const ChunkGrid grid = *Grids(shape);
  const IndexTransform transform = *TransformsInto(Whole(shape).domain());
  const Plan plan = Ok(Plan::Create(transform, grid));
  RC_ASSERT(testing::Value(plan, Partitions(transform, grid)));
  RC_ASSERT(plan.CountPieces() == std::ssize(ExpectedPartition(transform, grid)));
}

RC_GTEST_PROP(Plan, WorksForChainsOfSelections, ()) {
  const Point shape = *Shapes();
  const ChunkGrid grid = *Grids(shape);
  const IndexTransform transform = Ok((*Selections(shape)).selection.Apply(Whole(shape)));
  RC_ASSERT(testing::Value(Ok(Plan::Create(transform, grid)), Partitions(transform, grid)));
}

RC_GTEST_PROP(Plan, WorksBelowZeroAndAtTheIndexLimits, ()) {
  const IndexTransform transform = *Transforms();
  Point chunks(transform.output_rank());
  for (Index& size : chunks) size = Pick(1, 9);
  RC_ASSERT(testing::Value(Ok(Plan::Create(transform, Regular(chunks))),
                           Partitions(transform, Regular(chunks))));
}

RC_GTEST_PROP(Plan, SortsPointsThatAreFarApart, ()) {
  const IndexTransform transform =
      *TransformsInto(Whole({kMaxFiniteIndex, 1 << 20, kMaxFiniteIndex}).domain());
  const ChunkGrid grid = Regular({Pick(1, 9), Pick(1, 1 << 19), Pick(1, kMaxFiniteIndex)});
  RC_ASSERT(testing::Value(Ok(Plan::Create(transform, grid)), Partitions(transform, grid)));
}

TEST(Plan, SortsManyPointsStably) {
  for (const Index chunk_size : {1, 300, 100'000}) {
    Point points(40'000);
    for (Index i = 0; i < std::ssize(points); ++i)
      points[i] = i * i % 1'000'003 / (i % 3 == 0 ? 1000 : 1);
    const IndexTransform picked = Ok(Selection().Select(Indices(points)).Apply(Whole({2'000'000})));
    const Plan plan = Ok(Plan::Create(picked, Regular({chunk_size})));
    EXPECT_TRUE(testing::Value(plan, Partitions(picked, Regular({chunk_size}))));
    for (const Piece& piece : plan)
      EXPECT_TRUE(std::ranges::is_sorted(OutputsOf(Ok(piece.ResultTransform()))));
  }
}

RC_GTEST_PROP(Piece, CountsItsElementsAndKnowsWhetherItCoversItsChunk, ()) {
  const Point shape = *Shapes();
  const ChunkGrid grid = *Grids(shape);
  const IndexTransform transform = *TransformsInto(Whole(shape).domain());
  const Plan plan = Ok(Plan::Create(transform, grid));
  for (const Piece& piece : plan) {
    const std::vector<Point> places = OutputsOf(Ok(piece.ChunkTransform()));
    const size_t volume = PointsOf(Whole(grid.ClippedShape(piece.chunk())).domain()).size();
    RC_ASSERT(piece.num_elements() == std::ssize(places));
    RC_ASSERT(piece.CoversChunk() == (std::set(places.begin(), places.end()).size() == volume));
  }
}

RC_GTEST_PROP(Split, MakesBlocksThatShareNoChunk, ()) {
  const Point shape = *Shapes();
  const ChunkGrid grid = *Grids(shape);
  const IndexTransform transform = Ok((*Selections(shape)).selection.Apply(Whole(shape)));
  const BlockSizes sizes = Ok(Split(transform, grid, Pick(1, 20)));
  std::vector<Point> block_at(sizes.size());
  for (size_t d = 0; d < sizes.size(); ++d) {
    for (size_t i = 0; i < sizes[d].size(); ++i)
      block_at[d].insert(block_at[d].end(), sizes[d][i], static_cast<Index>(i));
    RC_ASSERT(std::ssize(block_at[d]) == transform.domain().shape()[d]);
  }
  for (const auto& [chunk, elements] : ExpectedPartition(transform, grid)) {
    for (const auto& [point, place] : elements) {
      for (size_t d = 0; d < point.size(); ++d)
        RC_ASSERT(block_at[d][point[d]] == block_at[d][elements.begin()->first[d]]);
    }
  }
}

TEST(Split, CutsStridedAndSortedDimensionsAndKeepsOthersWhole) {
  const IndexTransform picked =
      Ok(Select(Whole({100, 100, 100}), ".oindex[[50, 2, 70], [1, 2, 30, 31], ::5]"));
  EXPECT_EQ(Ok(Split(picked, Regular({10, 10, 10}), 4)), (BlockSizes{{3}, {2, 2}, {10, 10}}));
}

TEST(Plan, JoinsArraysThatShareDimensionsInAnyOrder) {
  const OutputMap maps[] = {
      OutputMap::Array(Ok(IndexArray::From(Point{7, 0, 3}, {3, 1}))),
      OutputMap::Array(Ok(IndexArray::From(Point{1, 6}, {1, 2}))),
      OutputMap::Array(Ok(IndexArray::From(Point{5, 2, 0, 7, 4, 4}, {3, 2})))};
  int order[] = {0, 1, 2};
  do {
    const IndexTransform transform = Ok(IndexTransform::Create(
        Whole({3, 2}).domain(), {maps[order[0]], maps[order[1]], maps[order[2]]}));
    EXPECT_THAT(Ok(Plan::Create(transform, Regular({2, 2, 2}))),
                Partitions(transform, Regular({2, 2, 2})));
  } while (std::ranges::next_permutation(order).found);
}

TEST(Plan, ADiagonalTouchesOnlyItsOwnChunks) {
  const IndexTransform diagonal = Ok(Dims(0, 1).Diagonal().Apply(Whole({1000, 1000})));
  EXPECT_EQ(PartitionOf(Ok(Plan::Create(diagonal, Regular({10, 10})))).size(), 100);
}

TEST(Plan, TheSizeOfTheGridCostsNothing) {
  const auto cost = [](Index side) {
    const IndexTransform points = Ok(Select(Whole({side, side}), "[[-1, 0, 9], [0, -1, 5]]"));
    return CountAllocations(
               [&] { EXPECT_EQ(Ok(Plan::Create(points, Regular({1, 1}))).CountPieces(), 3); })
        .bytes;
  };
  EXPECT_LT(cost(1'000'000), 2 * cost(32));
}

TEST(Plan, SteppingDoesNotAllocate) {
  const IndexTransform picked =
      Ok(Select(Whole({99, 99, 99}), ".oindex[::7, ranges([0, 50], [30, 99]), [70, 2, 40]]"));
  const Plan plan = Ok(Plan::Create(picked, Regular({10, 10, 10})));
  Plan::Iterator piece = plan.begin();
  Index count = 0;
  EXPECT_EQ(CountAllocations([&] {
              for (; piece != plan.end(); ++piece) ++count;
            }).count,
            0);
  EXPECT_EQ(count, 10 * 8 * 3);
}

TEST(Plan, NeverExpandsRanges) {
  const IndexTransform picked =
      Ok(Select(Whole({4'000'000'000'000}),
                "[ranges([2000000000000, 0], [3000000000000, 1000000000000])][::-3]"));
  const auto work = [&] {
    Index total = 0;
    for (const Plan plan = Ok(Plan::Create(picked, Regular({700'000'000'000})));
         const Piece& piece : plan) {
      total += Ok(piece.ChunkTransform()).domain().shape()[0];
    }
    EXPECT_EQ(total, picked.domain().shape()[0]);
  };
  EXPECT_LT(CountAllocations(work).bytes, 20'000);
}

TEST(Plan, RefusesWhatIsNotOnTheGrid) {
  EXPECT_THAT(Plan::Create(Whole({5}), Regular({2}).Clip({4})), FailsWith(kOutOfRange, "index 4"));
  EXPECT_THAT(Plan::Create(Whole({5}), Regular({2, 2})), FailsWith(kInvalidArgument, "rank"));
  EXPECT_THAT(ChunkGrid::Regular({2, 0}), FailsWith(kInvalidArgument, "dimension 1"));
}

TEST(Cost, CountsChunksShardsAndBytes) {
  const ChunkLayout layout{Regular({1, 66369, 3}), Regular({1024, 66369, 3})};
  EXPECT_EQ(Ok(EstimateCost(Ok(Select(Whole({149568, 66369, 3}), "[::512, :, 0]")), layout, 2)),
            (Cost{293, 147, Index{293} * 66369 * 2, Index{293} * 66369 * 6}));
}

}  // namespace
}  // namespace ixform::test
