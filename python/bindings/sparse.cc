// Sparse matrices.

#include "ixform/storage/sparse.h"

#include <nanobind/stl/tuple.h>

#include "python/bindings/support.h"

namespace ixform::python {
namespace {

using Self = const CsrView&;

// The offsets, indices and values, how many values there are, and the type of the indices.
using Matrix = std::tuple<Array, Array, Array, Index, std::string>;

Matrix ToMatrix(const CsrMatrix& matrix) {
  return {matrix.offsets, matrix.indices, matrix.values, matrix.values.num_elements(),
          matrix.indices.dtype().name()};
}

std::optional<Matrix> Assemble(Self self, nb::handle offsets, nb::handle indices,
                               nb::handle values) {
  const ArrayBuffer buffers[] = {
      {offsets, /*writable=*/false}, {indices, /*writable=*/false}, {values, /*writable=*/false}};
  const auto integers = [](const ArrayBuffer& buffer) {
    const bool is_narrow = buffer.AsBytes().dtype.item_size() == 4;
    return buffer.As(is_narrow ? DataType::Of<int32_t>() : DataType::Of<int64_t>());
  };
  const std::optional<CsrMatrix> matrix = Released([&] {
    return self.Assemble(integers(buffers[0]), integers(buffers[1]), buffers[2].As(self.dtype()));
  });
  return matrix ? std::optional(ToMatrix(*matrix)) : std::nullopt;
}

std::vector<CsrView> OpenEach(const std::vector<nb::bytes>& locations, const Context& context) {
  std::vector<std::string> paths;
  paths.reserve(locations.size());
  for (const nb::bytes& location : locations) paths.push_back(ToPath(location));
  return Released([&] { return OpenEachCsr(paths, context); });
}

}  // namespace

void BindSparse(nb::module_& module) {
  nb::class_<CsrView>(module, "CsrView")
      .def_static("open",
                  [](const Group& group) { return Released([&] { return OpenCsr(group); }); })
      .def_static("open_each", OpenEach)
      .def_static("from_views",
                  [](const View& offsets, const View& indices, const View& values, Index columns) {
                    return Unwrap(CsrView::FromViews(offsets, indices, values, columns));
                  })
      .def_static(
          "concat",
          [](const std::vector<CsrView>& matrices, int join) {
            return Released([&] { return ConcatRows(matrices, static_cast<ColumnJoin>(join)); });
          })
      .def("rows", &CsrView::rows)
      .def("columns", &CsrView::columns)
      .def("dtype", [](Self self) { return self.dtype().full_name(); })
      .def(
          "select", [](Self self, nb::handle rows) { return Unwrap(self.Select(ToTerm(rows))); },
          nb::arg().none())
      .def(
          "select_columns",
          [](Self self, nb::handle columns) { return Unwrap(self.SelectColumns(ToTerm(columns))); },
          nb::arg().none())
      .def("select_named_columns",
           [](Self self, const std::vector<std::string>& names) {
             return Released([&] { return self.SelectNamedColumns(names); });
           })
      .def("apply",
           [](Self self, const IndexTransform& transform) { return Unwrap(self.Apply(transform)); })
      .def("column_names",
           [](Self self) { return Released([&] { return self.ReadColumnNames(); }); })
      .def("list_obs", [](Self self) { return Released([&] { return self.ListObs(); }); })
      .def("obs",
           [](Self self, const std::string& name, bool codes) {
             return Released([&] { return codes ? self.ObsCodes(name) : self.Obs(name); });
           })
      .def("read", [](Self self) { return ToMatrix(Released([&] { return self.Read(); })); })
      .def("locate", [](Self self) { return Released([&] { return self.Locate(); }); })
      .def("assemble", Assemble)
      .def("to_group", &CsrView::ToGroup);
}

}  // namespace ixform::python
