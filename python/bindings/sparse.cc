// Rows of sparse matrices.

#include "ixform/storage/sparse.h"

#include "python/bindings/support.h"

namespace ixform::python {

void BindSparse(nb::module_& module) {
  using Self = const CsrView&;
  nb::class_<CsrView>(module, "CsrView")
      .def_static("open",
                  [](const Group& group) { return Released([&] { return OpenCsr(group); }); })
      .def_static("from_views",
                  [](const View& offsets, const View& indices, const View& values, Index columns) {
                    return Unwrap(CsrView::FromViews(offsets, indices, values, columns));
                  })
      .def_static("concat",
                  [](const std::vector<CsrView>& matrices) { return Unwrap(ConcatRows(matrices)); })
      .def("shape", [](Self self) { return ToTuple({self.rows(), self.columns()}); })
      .def("dtype", [](Self self) { return self.dtype().full_name(); })
      .def("transform", [](Self self) { return self.transform(); })
      .def("select",
           [](Self self, const nb::list& terms) {
             return Unwrap(
                 self.Select(ToSelection(static_cast<int>(Selection::Mode::kNumPy), terms)));
           })
      .def("apply",
           [](Self self, const IndexTransform& transform) { return Unwrap(self.Apply(transform)); })
      .def("members", [](Self self) { return self.members(); })
      .def("locate", [](Self self) { return Released([&] { return self.Locate(); }); })
      .def("check_columns", [](Self self, nb::handle indices) {
        const ArrayBuffer buffer(indices, /*writable=*/false);
        const Index item_size = buffer.AsBytes().dtype.item_size();
        const ArrayRef ref = buffer.As({{}, DataType::Kind::kInt, item_size});
        RunReleased([&] { return internal::CheckColumns(ref, self.columns()); });
      });
}

}  // namespace ixform::python
