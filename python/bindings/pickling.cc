// Transforms as plain Python values, with runs left as runs. Stored pickles depend on this form:
//
//   ([(inclusive_min, exclusive_max, implicit_lower, implicit_upper, label), ...], [map, ...])
//   map   = (offset,) | (offset, stride, input_dimension) | (offset, stride, array)
//   array = (shape, None, int64 values) | (shape, step, int64 pairs of first value and count)

#include <nanobind/stl/tuple.h>

#include <cstring>

#include "ixform/transform/internal/sequence.h"
#include "ixform/transform/internal/status.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

using DimensionState = std::tuple<Index, Index, bool, bool, std::string>;

nb::tuple SaveArray(const IndexArray& array) {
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

IndexArray LoadArray(nb::handle state) {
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

}  // namespace

void BindPickling(nb::module_& module) {
  module.def("save_transform", SaveTransform);
  module.def("load_transform", LoadTransform);
}

}  // namespace ixform::python
