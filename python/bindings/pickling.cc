// Transforms as plain Python values, with runs left as runs. Stored pickles depend on this form:
//
//   ([(inclusive_min, exclusive_max, implicit_lower, implicit_upper, label), ...], [map, ...])
//   map   = (offset,) | (offset, stride, input_dimension) | (offset, stride, array)
//   array = (shape, None, int64 values) | (shape, step, int64 pairs of first value and count)
//         | (shape, strides, offset, flat array), where values overlap as those of windows do
//
// And the recipes of views' sources, which the package pickles beside their transforms.

#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <cstring>
#include <iterator>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/open/recipes.h"
#include "ixform/transform/internal/sequence.h"
#include "ixform/transform/internal/status.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

using DimensionState = std::tuple<Index, Index, bool, bool, std::string>;

// The least and the greatest position that a layout reaches in its sequence.
std::pair<internal::Wide, internal::Wide> ReachOf(const internal::IndexLayout& layout) {
  internal::Wide low = layout.offset;
  internal::Wide high = layout.offset;
  for (size_t d = 0; d < layout.shape.size(); ++d)
    (layout.strides[d] < 0 ? low : high) +=
        internal::Wide{layout.strides[d]} * (layout.shape[d] - 1);
  return {low, high};
}

// Whether the stretch of its sequence that an array reaches is smaller than its own lines.
bool IsSmallerFlat(const internal::IndexLayout& layout) {
  RankVector<Index> varying;
  std::ranges::copy_if(layout.shape, std::back_inserter(varying), [](Index n) { return n != 1; });
  if (varying.size() < 2 || internal::Product(varying) == 0) return false;
  const auto [low, high] = ReachOf(layout);
  if (layout.sequence->is_dense()) return high - low + 1 < internal::SaturatingProduct(varying);
  varying.pop_back();
  return std::ssize(layout.sequence->runs) < internal::SaturatingProduct(varying);
}

nb::tuple SaveArray(const IndexArray& array) {
  if (const internal::IndexLayout& layout = array.internal_layout(); IsSmallerFlat(layout)) {
    const auto [low, high] = ReachOf(layout);
    const auto first = static_cast<Index>(low);
    const auto size = static_cast<Index>(high - low + 1);
    return nb::make_tuple(
        ToTuple(layout.shape), ToTuple(layout.strides), layout.offset - first,
        SaveArray(IndexArray({layout.sequence, first, {size}, {size > 1 ? 1 : 0}})));
  }
  std::vector<Index> numbers;
  nb::object step = nb::none();
  if (array.is_run_encoded()) {
    internal::ForEachLineStart(array.shape(), [&](IndexSpan start, int axis, Index size) {
      internal::Line line = internal::LineAt(array.internal_layout(), start, axis, size);
      step = nb::int_(line.step());
      line.ForEachProgression([&](internal::Progression run) {
        numbers.insert(numbers.end(), {run.first, run.count});
      });
    });
  } else {
    numbers = Unwrap(array.ToVector());
  }
  return nb::make_tuple(ToTuple(array.shape()), step,
                        nb::bytes(numbers.data(), numbers.size() * sizeof(Index)));
}

IndexArray LoadLines(nb::handle state) {
  const auto [shape, step, bytes] =
      nb::cast<std::tuple<std::vector<Index>, std::optional<Index>, nb::bytes>>(state);
  std::vector<Index> numbers(bytes.size() / sizeof(Index));
  std::memcpy(numbers.data(), bytes.data(), numbers.size() * sizeof(Index));
  if (!step) return Unwrap(IndexArray::From(numbers, shape));
  Check(IndexDomain::FromShape(shape).status());
  internal::RunBuilder runs(*step);
  for (size_t i = 0; i + 1 < numbers.size(); i += 2) {
    const Index first = numbers[i];
    const Index count = numbers[i + 1];
    if (count < 1 || count > kMaxFiniteIndex - runs.size() || !internal::IsFinite(first) ||
        !internal::IsFinite(first + internal::Wide{*step} * (count - 1)))
      break;
    runs.Append(first, count);
  }
  if (internal::Product(shape) != runs.size())
    throw nb::value_error("the pickled index array is damaged");
  return std::move(runs).Finish(shape);
}

IndexArray LoadArray(nb::handle state) {
  if (nb::len(state) == 3) return LoadLines(state);
  const auto [shape, strides, offset, lines] =
      nb::cast<std::tuple<std::vector<Index>, std::vector<Index>, Index, nb::object>>(state);
  Check(IndexDomain::FromShape(shape).status());
  const internal::IndexLayout layout{LoadLines(lines).internal_layout().sequence,
                                     offset,
                                     {shape.begin(), shape.end()},
                                     {strides.begin(), strides.end()}};
  if (strides.size() != shape.size() || !layout.sequence || ReachOf(layout).first < 0 ||
      ReachOf(layout).second >= layout.sequence->size)
    throw nb::value_error("the pickled index array is damaged");
  return IndexArray(layout);
}

nb::tuple SaveTransform(const IndexTransform& transform) {
  std::vector<DimensionState> dimensions;
  for (const Dimension& d : transform.domain().dimensions()) {
    dimensions.emplace_back(d.interval.inclusive_min(), d.interval.exclusive_max(),
                            d.implicit_lower, d.implicit_upper, d.label);
  }
  nb::list maps;
  for (const OutputMap& map : transform.maps()) {
    maps.append(map.is_constant() ? nb::make_tuple(map.offset())
                : map.is_strided()
                    ? nb::make_tuple(map.offset(), map.stride(), map.input_dimension())
                    : nb::make_tuple(map.offset(), map.stride(), SaveArray(map.array())));
  }
  return nb::make_tuple(dimensions, maps);
}

IndexTransform LoadTransform(const std::vector<DimensionState>& dimension_states,
                             const std::vector<nb::tuple>& map_states) {
  RankVector<Dimension> dimensions;
  for (const auto& [min, max, implicit_lower, implicit_upper, label] : dimension_states) {
    dimensions.push_back(
        {Unwrap(IndexInterval::HalfOpen(min, max)), implicit_lower, implicit_upper, label});
  }
  RankVector<OutputMap> maps;
  for (const nb::tuple& state : map_states) {
    if (state.size() == 1) {
      maps.push_back(OutputMap::Constant(nb::cast<Index>(state[0])));
      continue;
    }
    const auto [offset, stride, input] = nb::cast<std::tuple<Index, Index, nb::object>>(state);
    maps.push_back(nb::isinstance<nb::int_>(input)
                       ? OutputMap::Strided(nb::cast<int>(input), offset, stride)
                       : OutputMap::Array(LoadArray(input), offset, stride));
  }
  return Unwrap(
      IndexTransform::Create(Unwrap(IndexDomain::Create(std::move(dimensions))), std::move(maps)));
}

// (the whole source, kind, arguments, members) for each source that the view touches.
nb::list DescribeSources(const View& view, nb::handle is_known) {
  const auto knows = [&](const Source& source) {
    return nb::cast<bool>(is_known(reinterpret_cast<uintptr_t>(&source)));
  };
  nb::list described;
  for (const auto& [source, recipe] : Unwrap(internal::DescribeSources(view, knows))) {
    described.append(nb::make_tuple(View(source), recipe.kind, internal::DumpJson(recipe.arguments),
                                    std::vector<View>(recipe.members)));
  }
  return described;
}

}  // namespace

void BindPickling(nb::module_& module) {
  module.def("save_transform", SaveTransform);
  module.def("load_transform", LoadTransform);
  module.def("describe_sources", DescribeSources);
  module.def("remake",
             [](const std::string& kind, const std::string& arguments, std::vector<View> members) {
               return Unwrap(internal::Remake({kind, FromJsonText(arguments), std::move(members)}));
             });
}

}  // namespace ixform::python
