#include "ixform/testing/matchers.h"

namespace ixform::test {

using testing::AllOf;
using testing::ResultOf;

testing::Matcher<const IndexTransform&> SelectsTheSameAs(const IndexTransform& expected) {
  const auto shape_of = [](const IndexTransform& transform) { return transform.domain().shape(); };
  return AllOf(ResultOf("shape", shape_of, shape_of(expected)),
               ResultOf("outputs", OutputsOf, OutputsOf(expected)));
}

testing::Matcher<const Plan&> Partitions(const IndexTransform& transform, const ChunkGrid& grid) {
  const Partition expected = ExpectedPartition(transform, grid);
  const auto count = [](const Plan& plan) {
    return std::ranges::distance(plan.begin(), plan.end());
  };
  return AllOf(ResultOf("partition", PartitionOf, expected),
               ResultOf("number of pieces", count, std::ssize(expected)));
}

}  // namespace ixform::test
