// What transforms and plans mean, worked out one element at a time. It is slow, and shares no
// logic with the code that it checks.
#pragma once

#include <map>
#include <vector>

#include "ixform/resolve/chunk_grid.h"
#include "ixform/resolve/plan.h"
#include "ixform/transform/index_transform.h"

namespace ixform::test {

using Point = std::vector<Index>;

// Every point of a finite domain, in C order.
std::vector<Point> PointsOf(const IndexDomain& domain);

Point Evaluate(const IndexTransform& transform, const Point& point);

// The output at each point of the domain, in C order.
std::vector<Point> OutputsOf(const IndexTransform& transform);

// For each touched chunk: from each selected point of the domain to its place in the chunk.
using Partition = std::map<Point, std::multimap<Point, Point>>;

Partition ExpectedPartition(const IndexTransform& transform, const ChunkGrid& grid);

// What a plan says, in the same form.
Partition PartitionOf(const Plan& plan);

}  // namespace ixform::test
