#include "ixform/testing/generators.h"

#include <algorithm>

#include "ixform/transform/internal/arithmetic.h"

namespace ixform {
namespace test {
namespace {

using internal::Pick;

OutputMap PickStrided(const IndexDomain& domain, IndexInterval target) {
  const auto d = static_cast<int>(Pick(0, domain.rank() - 1));
  const Index steps = std::max<Index>(domain[d].interval.size() - 1, 0);
  const Index longest = steps == 0 ? 3 : std::min<Index>((target.size() - 1) / steps, 9);
  const Index length = longest == 0 ? 0 : Pick(1, longest);
  const Index stride = Pick(0, 2) == 2 ? -length : length;
  const Index lowest = target.inclusive_min() + Pick(0, target.size() - 1 - length * steps);
  const Index first = stride < 0 ? lowest + length * steps : lowest;
  const auto offset = first - ixform::internal::Wide{stride} * domain[d].interval.inclusive_min();
  if (!ixform::internal::FitsIndex(offset)) return OutputMap::Constant(first);
  return OutputMap::Strided(d, static_cast<Index>(offset), stride);
}

OutputMap PickArray(const IndexDomain& domain, IndexInterval target) {
  RankVector<Index> shape = domain.shape();
  const Index only = Pick(-1, domain.rank() - 1);
  for (int d = 0; d < domain.rank(); ++d) {
    if (only < 0 ? Pick(0, 2) == 0 : d != only) shape[d] = 1;
  }
  const Index length = Pick(0, 3) == 3 ? 2 : 1;
  const auto values = internal::PickIndices(ixform::internal::SaturatingProduct(shape),
                                            (target.size() - 1) / length + 1);
  const IndexArray array = IndexArray::From(values, shape).value();
  return Pick(0, 3) == 3 ? OutputMap::Array(array, target.inclusive_max(), -length)
                         : OutputMap::Array(array, target.inclusive_min(), length);
}

GridAxis PickAxis(Index length) {
  const Index longest = std::max<Index>(length / Pick(1, 4), 2);
  if (Pick(0, 2) < 2) return GridAxis::Regular(Pick(1, longest)).value();
  std::vector<GridAxis::Run> runs;
  for (Index covered = 0; covered < length; covered += runs.back().size * runs.back().count) {
    runs.push_back({Pick(1, longest), Pick(1, 2)});
  }
  return GridAxis::Rectilinear(runs).value();
}

}  // namespace

Index internal::Pick(Index least, Index most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

std::vector<Index> internal::PickIndices(Index count, Index size) {
  const Index longest_run = Pick(0, 1) == 0 ? 1 : 40;
  std::vector<Index> values;
  while (std::ssize(values) < count) {
    const Index first = Pick(0, size - 1);
    const Index length = longest_run == 1 ? 1 : Pick(1, longest_run);
    for (Index i = first; i < std::min(first + length, size); ++i) values.push_back(i);
  }
  values.resize(count);
  if (Pick(0, 2) == 2) std::ranges::sort(values);
  if (Pick(0, 2) == 2) std::ranges::reverse(values);
  return values;
}

rc::Gen<Point> Shapes(Index longest) {
  return rc::gen::exec([longest] {
    Point shape(Pick(0, 9) == 0 ? 0 : Pick(1, 4));
    // One dimension may be long enough for runs.
    Index long_ones = shape.size() <= 2 ? 1 : 0;
    for (Index& size : shape) {
      const Index usual = std::max(longest / 15, std::clamp<Index>(longest, 1, 6));
      const Index most = Pick(0, 1) == 1 && long_ones-- > 0 ? std::max(longest, usual) : usual;
      size = Pick(0, 39) == 39 ? 0 : Pick(1, most);
    }
    return shape;
  });
}

rc::Gen<IndexDomain> Domains(Index longest) {
  return rc::gen::exec([longest] {
    RankVector<Dimension> dimensions;
    for (const Point shape = *Shapes(longest); const Index size : shape) {
      const Index place = Pick(0, 19);
      const Index origin = place == 19   ? kMaxFiniteIndex + 1 - std::max<Index>(size, 1)
                           : place == 18 ? 1 - std::min<Index>(size, 1) - kMaxFiniteIndex
                                         : place % 2 * Pick(-20, 20);
      const std::string label(Pick(0, 1), static_cast<char>('a' + dimensions.size()));
      dimensions.push_back({IndexInterval::Sized(origin, size).value(), false, false, label});
    }
    return IndexDomain::Create(dimensions).value();
  });
}

rc::Gen<IndexTransform> TransformsInto(const IndexDomain& target, Index longest) {
  return rc::gen::exec([target, longest] {
    if (target.empty()) return IndexTransform::Identity(target);
    const IndexDomain domain = *Domains(longest);
    RankVector<OutputMap> maps;
    for (const Dimension& output : target.dimensions()) {
      const IndexInterval bounds = output.interval;
      const Index kind = domain.rank() == 0 ? 0 : Pick(0, 6);
      maps.push_back(kind == 0
                         ? OutputMap::Constant(Pick(bounds.inclusive_min(), bounds.inclusive_max()))
                     : kind <= 3 ? PickStrided(domain, bounds)
                                 : PickArray(domain, bounds));
    }
    return IndexTransform::Create(domain, maps).value();
  });
}

rc::Gen<IndexTransform> Transforms() {
  return rc::gen::mapcat(Domains(),
                         [](const IndexDomain& target) { return TransformsInto(target); });
}

rc::Gen<ChunkGrid> Grids(const Point& shape) {
  return rc::gen::exec([shape] {
    RankVector<GridAxis> axes;
    for (const Index length : shape) axes.push_back(PickAxis(length));
    return ChunkGrid(axes).Clip(shape);
  });
}

}  // namespace test

void showValue(const ChunkGrid& grid, std::ostream& out) {
  for (int d = 0; d < grid.rank(); ++d) {
    out << (d == 0 ? "chunks of" : " by");
    if (grid[d].regular_size() != 0) out << " " << grid[d].regular_size();
    for (const auto [size, count] : grid[d].runs()) out << " " << count << "x" << size;
  }
}

}  // namespace ixform
