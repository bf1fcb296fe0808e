// Views and groups as the text of their recipes, and transforms as plain Python values. Stored
// pickles depend on the form of a transform:
//
//   ([(inclusive_min, exclusive_max, implicit_lower, implicit_upper, label), ...], [map, ...])
//   map   = (offset,) | (offset, stride, input_dimension) | (offset, stride, array)
//   array = (shape, None, int64 values) | (shape, step, int64 pairs of first value and count)
//         | (shape, strides, offset, flat array), where values overlap as those of windows do

#include <nanobind/stl/tuple.h>

#include <cstring>

#include "ixform/storage/open/packed_indices.h"
#include "ixform/storage/open/recipes.h"
#include "ixform/storage/open/saved_text.h"
#include "ixform/storage/saved.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

using DimensionState = std::tuple<Index, Index, bool, bool, std::string>;
using ViewOrGroup = std::variant<View, Group>;

nb::tuple SaveArray(const IndexArray& array) {
  const auto [shape, step, numbers, overlap] = Unwrap(internal::PackIndices(array));
  const nb::bytes bytes(numbers.data(), numbers.size() * sizeof(Index));
  if (!overlap) return nb::make_tuple(ToTuple(shape), step, bytes);
  return nb::make_tuple(ToTuple(shape), ToTuple(overlap->strides), overlap->start,
                        nb::make_tuple(ToTuple({overlap->count}), step, bytes));
}

IndexArray LoadArray(nb::handle state) {
  const bool overlaps = nb::len(state) == 4;
  const auto [shape, step, bytes] =
      nb::cast<std::tuple<std::vector<Index>, std::optional<Index>, nb::bytes>>(
          overlaps ? nb::object(state[3]) : nb::borrow(state));
  internal::PackedIndices packed{shape, step, std::vector<Index>(bytes.size() / sizeof(Index))};
  std::memcpy(packed.numbers.data(), bytes.data(), packed.numbers.size() * sizeof(Index));
  if (overlaps) {
    packed.shape = nb::cast<std::vector<Index>>(state[0]);
    packed.overlap = internal::PackedIndices::Overlap{nb::cast<std::vector<Index>>(state[1]),
                                                      nb::cast<Index>(state[2]), shape.at(0)};
  }
  return Unwrap(internal::UnpackIndices(packed));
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

// The core calls it on any thread, and may keep it.
std::function<std::string(const std::string&)> ToDigest(const nb::callable& digest) {
  return [shared = ShareWithThreads<nb::callable>(digest)](const std::string& identity) {
    const AcquireGil gil;
    return nb::cast<std::string>((*shared)(FromPath(identity)));
  };
}

// The text, and the contexts, the arrays in memory and the transforms that it names by number.
using Pickled = std::tuple<std::string, nb::list, std::vector<View>, std::vector<IndexTransform>>;

Pickled Pickle(const ViewOrGroup& node, bool is_token, const nb::callable& digest) {
  internal::Attachments attached{.digest = ToDigest(digest)};
  const auto write = is_token ? internal::WriteToken : internal::WritePickled;
  std::string text = Released([&] { return write({node}, attached); });
  nb::list contexts;
  for (const Context& context : attached.contexts) {
    const auto* owner = static_cast<const nb::object*>(context.internal_owner.get());
    contexts.append(owner != nullptr ? *owner : nb::none());
  }
  return {std::move(text), contexts, std::move(attached.arrays), std::move(attached.transforms)};
}

ViewOrGroup Unpickle(const std::string& text, std::vector<Context> contexts,
                     std::vector<View> arrays, std::vector<IndexTransform> transforms,
                     const nb::callable& digest) {
  const internal::Attachments attached{std::move(contexts), std::move(arrays),
                                       std::move(transforms), ToDigest(digest)};
  const Context& first = attached.contexts.at(0);
  return Released([&] { return internal::ReadPickled(text, attached, first); }).value;
}

}  // namespace

void BindPickling(nb::module_& module) {
  module.def("save_transform", SaveTransform);
  module.def("load_transform", LoadTransform);
  module.def("pickle", Pickle);
  module.def("unpickle", Unpickle);
  module.def("save",
             [](const ViewOrGroup& node, const nb::bytes& location, const Context& context) {
               RunReleased([&, path = ToPath(location)] { return Save({node}, path, context); });
             });
  module.def("remake", [](const std::string& kind, const std::string& arguments,
                          std::vector<View> members) {
    return Unwrap(internal::RemakeView({kind, FromJsonText(arguments), std::move(members)}));
  });
}

}  // namespace ixform::python
