// Transforms and literal operations.

#include "absl/hash/hash.h"
#include "ixform/resolve/overlap.h"
#include "ixform/storage/version.h"
#include "ixform/transform/dims.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/json.h"
#include "ixform/transform/status_macros.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

// The shape that output d varies over, and its coordinates as int64 in C order.
nb::tuple Coordinates(const IndexTransform& transform, int d) {
  const IndexDomain& domain = transform.domain();
  Check(domain.CountElements().status());
  Check(transform.OutputBox().status());
  const RankVector<Index> shape =
      internal::MaskedShape(domain, internal::InputMask(transform.maps().at(d)));
  nb::bytearray bytes;
  bytes.resize(internal::SaturatingProduct(shape, sizeof(Index)));
  auto* values = static_cast<Index*>(bytes.data());
  internal::ForEachOutput(transform.maps()[d], domain, shape,
                          [values](Index i, Index value) { values[i] = value; });
  return nb::make_tuple(ToTuple(shape), bytes);
}

std::vector<IndexArray> ToIndexArrays(const nb::list& arrays) {
  std::vector<IndexArray> converted;
  for (const nb::handle array : arrays) converted.push_back(ToIndexArray(array));
  return converted;
}

template <typename... T, typename... Argument>
auto WithLists(Dims (Dims::*operation)(Dims::ListOf<T, Argument>...) const) {
  return [operation](const Dims& dims, const std::vector<T>&... lists) {
    return (dims.*operation)(lists...);
  };
}

// Python holds a domain as the identity on it.
template <absl::StatusOr<IndexDomain> (*kCombine)(const IndexDomain&, const IndexDomain&)>
IndexTransform CombineDomains(const IndexTransform& a, const IndexTransform& b) {
  return IndexTransform::Identity(Unwrap(kCombine(a.domain(), b.domain())));
}

// The offset, the stride, the input dimension or -1, and an array's shape and values or None.
nb::tuple DescribeMap(const IndexTransform& transform, int d) {
  const OutputMap& map = transform.maps().at(d);
  nb::object array = nb::none();
  if (map.is_array()) {
    const std::vector<Index> values = Unwrap(map.array().ToVector());
    array = nb::make_tuple(ToTuple(map.array().shape()),
                           nb::bytes(values.data(), values.size() * sizeof(Index)));
  }
  return nb::make_tuple(map.offset(), map.stride(), map.is_strided() ? map.input_dimension() : -1,
                        array);
}

void BindDims(nb::module_& module) {
  nb::class_<Dims>(module, "Dims")
      .def_static("of", [](const std::vector<DimensionName>& names) { return Dims(ToIds(names)); })
      .def_static("all", &Dims::All)
      .def_static(
          "range",
          [](std::optional<int> start, std::optional<int> stop, int step) {
            return Dims::Range(start, stop, step);
          },
          nb::arg().none(), nb::arg().none(), nb::arg())
      .def("translate_by", WithLists(&Dims::TranslateBy))
      .def("translate_to", WithLists(&Dims::TranslateTo))
      .def("half_open", WithLists(&Dims::HalfOpen))
      .def("closed", WithLists(&Dims::Closed))
      .def("sized", WithLists(&Dims::Sized))
      .def("stride", WithLists(&Dims::Stride))
      .def("at", WithLists(&Dims::At))
      .def("points",
           [](const Dims& dims, nb::handle points) { return dims.Points(ToIndexArray(points)); })
      .def("mask",
           [](const Dims& dims, nb::handle mask) {
             const ArrayBuffer buffer(mask, /*writable=*/false);
             const ArrayRef values = buffer.As(DataType::Of<bool>());
             return dims.Mask(absl::MakeConstSpan(reinterpret_cast<const bool*>(values.data),
                                                  internal::SaturatingProduct(values.shape)),
                              values.shape);
           })
      .def("transpose", &Dims::Transpose)
      .def("move_to", WithLists(&Dims::MoveTo))
      .def("add_new", &Dims::AddNew)
      .def("diagonal", &Dims::Diagonal)
      .def("label", WithLists(&Dims::Label))
      .def("mark_implicit", &Dims::MarkImplicit, nb::arg().none(), nb::arg().none())
      .def("oindex", [](const Dims& dims,
                        const nb::list& arrays) { return dims.Oindex(ToIndexArrays(arrays)); })
      .def("vindex", [](const Dims& dims, const nb::list& arrays) {
        return dims.Vindex(ToIndexArrays(arrays));
      });
}

}  // namespace

void BindTransform(nb::module_& module) {
  module.attr("VERSION") = std::string(kVersion);
  nb::class_<IndexArray>(module, "IndexArray")
      .def_static("from_ranges",
                  [](nb::handle starts, nb::handle stops) {
                    return Unwrap(IndexArray::FromRanges(Unwrap(ToIndexArray(starts).ToVector()),
                                                         Unwrap(ToIndexArray(stops).ToVector())));
                  })
      .def("__len__", &IndexArray::num_elements)
      .def("__repr__", &IndexArray::ToString);
  BindDims(module);
  using Transform = const IndexTransform&;
  nb::class_<IndexTransform>(module, "Transform")
      .def_static("identity",
                  [](const std::vector<Index>& shape, const std::vector<std::string>& labels) {
                    return IndexTransform::Identity(Unwrap(IndexDomain::FromShape(shape, labels)));
                  })
      // Not FromJsonText, whose limit is for metadata: an index array may be much longer.
      .def_static("from_json",
                  [](const std::string& text) {
                    const nlohmann::json body =
                        nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
                    return Unwrap(TransformFromJson(body));
                  })
      .def("to_json", [](Transform self) { return Unwrap(TransformToJson(self)).dump(); })
      .def("shape", [](Transform self) { return ToTuple(self.domain().shape()); })
      .def("origin", [](Transform self) { return ToTuple(self.domain().origin()); })
      .def("labels",
           [](Transform self) {
             std::vector<std::string> labels;
             for (const Dimension& dimension : self.domain().dimensions())
               labels.push_back(dimension.label);
             return labels;
           })
      .def("output_rank", &IndexTransform::output_rank)
      .def("output_box",
           [](Transform self) { return IndexTransform::Identity(Unwrap(self.OutputBox())); })
      .def("coordinates", Coordinates)
      .def("map", [](Transform self,
                     const std::vector<Index>& point) { return ToTuple(Unwrap(self(point))); })
      .def("then", [](Transform self, Transform next) { return Unwrap(self.Then(next)); })
      .def("inverse", [](Transform self) { return Unwrap(self.Inverse()); })
      .def("select",
           [](Transform self, int mode, const nb::list& terms) {
             return Unwrap(ToSelection(mode, terms).Apply(self));
           })
      .def("apply", [](Transform self, const Dims& dims) { return Unwrap(dims.Apply(self)); })
      .def("slice_by_domain",
           [](Transform self, Transform box) { return Unwrap(SliceByDomain(self, box.domain())); })
      .def("domain", [](Transform self) { return IndexTransform::Identity(self.domain()); })
      .def("describe_domain", [](Transform self) { return self.domain().ToString(); })
      .def("describe_map", DescribeMap)
      .def("intersect", CombineDomains<Intersect>)
      .def("hull", CombineDomains<Hull>)
      .def("merge", CombineDomains<Merge>)
      .def("align", [](Transform self,
                       Transform target) { return Unwrap(Align(self.domain(), target.domain())); })
      .def("overlaps", [](Transform self, Transform other) { return Unwrap(Overlap(self, other)); })
      .def("points_within",
           [](Transform self, Transform box) { return Unwrap(PointsWithin(self, box.domain())); })
      .def("equals", [](Transform self, Transform other) { return self == other; })
      .def("hash", [](Transform self) { return absl::HashOf(self); })
      .def("__repr__", &IndexTransform::ToString);
  module.def("normalize_ndsel", [](const std::string& text) {
    return Unwrap(NormalizeNdsel(nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false)))
        .dump();
  });
}

}  // namespace ixform::python
