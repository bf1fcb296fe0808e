#include "ixform/testing/computed/chains.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace ixform::test {
namespace {

using internal::Pick;

std::vector<Point> PointsIn(const Point& shape) {
  return PointsOf(IndexDomain::FromShape(shape).value());
}

int32_t ValueAt(const ComputedCase& array, const Point& point) {
  Index offset = 0;
  for (size_t d = 0; d < point.size(); ++d) offset = offset * array.shape[d] + point[d];
  return array.values.at(offset);
}

ComputedCase Tabulate(const std::string& text, const Point& shape,
                      const std::function<int32_t(Point)>& value) {
  ComputedCase made{text, shape};
  for (const Point& point : PointsIn(shape)) made.values.push_back(value(point));
  return made;
}

ComputedCase Selected(const ComputedCase& array) {
  const SelectionCase chosen = *Selections(array.shape);
  ComputedCase made{chosen.text, chosen.shape};
  for (const Index offset : chosen.offsets) made.values.push_back(array.values[offset]);
  return made;
}

ComputedCase Converted(const ComputedCase& array) {
  const Index scale = Pick(-2, 3);
  return Tabulate(
      absl::StrCat(".astype('int8').rescale(", scale, ".0, 5, 'int32')"), array.shape,
      [&](const Point& point) {
        return static_cast<int32_t>(static_cast<int8_t>(ValueAt(array, point)) * scale + 5);
      });
}

// Brings an index inside by one step of the mode at a time.
Index Fold(Index index, Index size, const std::string& mode) {
  if (mode == "edge" || size == 1) return std::clamp<Index>(index, 0, size - 1);
  const Index repeats_edge = mode == "symmetric" ? 1 : 0;
  while (index < 0 || index >= size) {
    if (mode == "wrap") {
      index += index < 0 ? size : -size;
    } else {
      index = index < 0 ? -index - repeats_edge : 2 * (size - 1) - index + repeats_edge;
    }
  }
  return index;
}

ComputedCase Padded(const ComputedCase& array, Index d) {
  const std::string mode =
      *rc::gen::element<std::string>("constant", "edge", "wrap", "reflect", "symmetric");
  const Index before = Pick(0, 5);
  const Index after = Pick(0, 5);
  std::vector<std::string> widths(array.shape.size(), "(0, 0)");
  widths[d] = absl::StrCat("(", before, ", ", after, ")");
  Point shape = array.shape;
  shape[d] += before + after;
  return Tabulate(absl::StrCat(".pad([", absl::StrJoin(widths, ", "), "], '", mode, "', -7)"),
                  shape, [&](Point point) {
                    const Index index = point[d] - before;
                    point[d] = Fold(index, array.shape[d], mode);
                    return mode == "constant" && point[d] != index ? -7 : ValueAt(array, point);
                  });
}

ComputedCase Rolled(const ComputedCase& array, Index d) {
  const Index shift = Pick(-9, 9);
  return Tabulate(absl::StrCat(".roll(", shift, ", ", d, ")"), array.shape, [&](Point point) {
    point[d] = Fold(point[d] - shift, array.shape[d], "wrap");
    return ValueAt(array, point);
  });
}

ComputedCase Windowed(const ComputedCase& array, Index d) {
  const Index size = Pick(1, std::min<Index>(array.shape[d], 3));
  Point shape = array.shape;
  shape[d] -= size - 1;
  shape.push_back(size);
  return Tabulate(absl::StrCat(".windows(", size, ", ", d, ")"), shape, [&](Point point) {
    point[d] += point.back();
    point.pop_back();
    return ValueAt(array, point);
  });
}

int32_t Reduce(std::vector<int32_t> block, const std::string& method) {
  if (method == "stride") return block[0];
  if (method == "count") return static_cast<int32_t>(block.size());
  if (method == "any") return std::ranges::count(block, 0) < std::ssize(block) ? 1 : 0;
  if (method == "sum")
    return static_cast<int32_t>(std::accumulate(block.begin(), block.end(), int64_t{0}));
  std::ranges::sort(block);
  if (method == "min") return block.front();
  if (method == "max") return block.back();
  if (method == "median") return block[(block.size() - 1) / 2];
  if (method == "mode")
    return std::ranges::max(block, {}, [&](int32_t x) { return std::ranges::count(block, x); });
  const double sum = std::accumulate(block.begin(), block.end(), 0.0);
  return static_cast<int32_t>(std::nearbyint(sum / static_cast<double>(block.size())));
}

ComputedCase Downsampled(const ComputedCase& array) {
  const std::string method =
      *rc::gen::element<std::string>("stride", "mean", "min", "max", "median", "mode");
  Point factors;
  Point shape;
  for (const Index size : array.shape) {
    factors.push_back(Pick(1, 4));
    shape.push_back((size + factors.back() - 1) / factors.back());
  }
  std::map<Point, std::vector<int32_t>> blocks;
  for (const Point& point : PointsIn(array.shape)) {
    Point block = point;
    for (size_t d = 0; d < block.size(); ++d) block[d] /= factors[d];
    blocks[block].push_back(ValueAt(array, point));
  }
  return Tabulate(absl::StrCat(".downsample([", absl::StrJoin(factors, ", "), "], '", method, "')"),
                  shape, [&](const Point& block) { return Reduce(blocks[block], method); });
}

// Each element goes into the result at the point that `place` gives it.
ComputedCase Gathered(const ComputedCase& array, const std::string& before,
                      const std::string& arguments, const Point& shape,
                      const std::function<Point(Point)>& place) {
  const std::string statistic = *rc::gen::element<std::string>("sum", "min", "max", "count", "any");
  std::map<Point, std::vector<int32_t>> gathered;
  for (const Point& point : PointsIn(array.shape))
    gathered[place(point)].push_back(ValueAt(array, point));
  return Tabulate(absl::StrCat(before, ".", statistic, "(", arguments, ").astype('int32')"), shape,
                  [&](const Point& point) { return Reduce(gathered[point], statistic); });
}

ComputedCase Reduced(const ComputedCase& array, Index d) {
  const Index other = Pick(0, std::ssize(array.shape) - 1);
  Point shape = array.shape;
  shape[d] = shape[other] = 1;
  const std::string axes = other == d ? absl::StrCat(d) : absl::StrCat("(", d, ", ", other, ")");
  return Gathered(array, "", axes + ", keepdims=True", shape, [&](Point point) {
    point[d] = point[other] = 0;
    return point;
  });
}

ComputedCase Grouped(const ComputedCase& array, Index d) {
  const std::vector<Index> keys = internal::PickIndices(array.shape[d], 5);
  const std::set<Index> distinct(keys.begin(), keys.end());
  Point shape = array.shape;
  shape[d] = std::ssize(distinct);
  return Gathered(array, absl::StrCat(".groupby([", absl::StrJoin(keys, ", "), "], ", d, ")"), "",
                  shape, [&](Point point) {
                    point[d] = std::distance(distinct.begin(), distinct.find(keys[point[d]]));
                    return point;
                  });
}

// An expression of the array and of something made from it. Its text is whole, and not a step.
ComputedCase Combined(const ComputedCase& array, Index d) {
  const ComputedCase other = *rc::gen::arbitrary<bool>() ? Rolled(array, d) : Reduced(array, d);
  const std::string& a = array.text;
  const std::string b = a + other.text;
  const bool chooses = *rc::gen::arbitrary<bool>();
  const std::string text = chooses ? absl::StrCat("where(", a, " < ", b, ", ", a, ", ~", b, ")")
                                   : absl::StrCat("(", a, " * 3 - ", b, ")");
  return Tabulate(text, array.shape, [&](Point point) {
    const int64_t x = ValueAt(array, point);
    for (size_t i = 0; i < point.size(); ++i) point[i] %= other.shape[i];
    const int64_t y = ValueAt(other, point);
    if (chooses) return static_cast<int32_t>(x < y ? x : ~y);
    return static_cast<int32_t>(x * 3 - y);
  });
}

ComputedCase PickStep(const ComputedCase& array) {
  if (array.shape.empty() || array.values.empty()) return Converted(array);
  const Index d = Pick(0, std::ssize(array.shape) - 1);
  switch (Pick(0, 8)) {
    case 0:
      return Converted(array);
    case 1:
      return Padded(array, d);
    case 2:
      return Rolled(array, d);
    case 3:
      return Windowed(array, d);
    case 4:
      return Downsampled(array);
    case 5:
      return Reduced(array, d);
    case 6:
      return Grouped(array, d);
    case 7:
      return Combined(array, d);
    default:
      return Selected(array);
  }
}

}  // namespace

rc::Gen<ComputedCase> ComputedChains(const Point& shape) {
  return rc::gen::exec([shape] {
    constexpr size_t kMostValues = 1000;
    int32_t next = 0;
    ComputedCase chain = Tabulate("v", shape, [&](const Point& /*point*/) { return next++; });
    for (Index steps = Pick(1, 4); steps > 0 && chain.values.size() <= kMostValues; --steps) {
      const std::string before = chain.text;
      chain = PickStep(chain);
      if (chain.text.empty() || chain.text[0] == '.' || chain.text[0] == '[')
        chain.text.insert(0, before);
    }
    return chain;
  });
}

}  // namespace ixform::test
