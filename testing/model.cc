#include "ixform/testing/model.h"

namespace ixform::test {
namespace {

// The chunk of `index`, and its place in that chunk.
std::pair<Index, Index> Locate(const GridAxis& axis, Index index) {
  if (const Index size = axis.regular_size(); size != 0) {
    const Index place = (index % size + size) % size;
    return {(index - place) / size, place};
  }
  Index chunk = 0;
  for (const auto [size, count] : axis.runs()) {
    for (Index i = 0; i < count; ++i, ++chunk, index -= size) {
      if (index < size) return {chunk, index};
    }
  }
  return {chunk, index};
}

}  // namespace

std::vector<Point> PointsOf(const IndexDomain& domain) {
  std::vector<Point> points(1);
  for (const Dimension& dimension : domain.dimensions()) {
    std::vector<Point> longer;
    for (const Point& point : points) {
      for (Index i = 0; i < dimension.interval.size(); ++i) {
        longer.emplace_back(point).push_back(dimension.interval.inclusive_min() + i);
      }
    }
    points = std::move(longer);
  }
  return points;
}

Point Evaluate(const IndexTransform& transform, const Point& point) {
  Point position = point;
  for (int d = 0; d < transform.input_rank(); ++d) {
    position[d] -= transform.domain()[d].interval.inclusive_min();
  }
  Point output;
  for (const OutputMap& map : transform.maps()) {
    const __int128 input = map.is_array()     ? map.array()(position)
                           : map.is_strided() ? point[map.input_dimension()]
                                              : 0;
    output.push_back(static_cast<Index>(map.offset() + map.stride() * input));
  }
  return output;
}

std::vector<Point> OutputsOf(const IndexTransform& transform) {
  std::vector<Point> points = PointsOf(transform.domain());
  for (Point& point : points) point = Evaluate(transform, point);
  return points;
}

Partition ExpectedPartition(const IndexTransform& transform, const ChunkGrid& grid) {
  Partition partition;
  for (const Point& point : PointsOf(transform.domain())) {
    Point place = Evaluate(transform, point);
    Point chunk(place.size());
    for (int d = 0; d < grid.rank(); ++d) std::tie(chunk[d], place[d]) = Locate(grid[d], place[d]);
    partition[chunk].emplace(point, place);
  }
  return partition;
}

Partition PartitionOf(const Plan& plan) {
  Partition partition;
  for (const Piece& piece : plan) {
    const std::vector<Point> points = OutputsOf(piece.ResultTransform().value());
    const std::vector<Point> places = OutputsOf(piece.ChunkTransform().value());
    auto& elements = partition[{piece.chunk().begin(), piece.chunk().end()}];
    for (size_t i = 0; i < points.size(); ++i) elements.emplace(points[i], places.at(i));
  }
  return partition;
}

}  // namespace ixform::test
