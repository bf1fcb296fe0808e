// Computed views.

#include <nanobind/stl/pair.h>

#include <utility>

#include "ixform/storage/view.h"
#include "ixform/storage/view/names.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

// Python's own numbers come as they are, and arrays as views.
Operand ToOperand(nb::handle value) {
  if (nb::isinstance<View>(value)) return Unwrap(nb::cast<const View&>(value).Read());
  if (nb::isinstance<nb::int_>(value)) return nb::cast<int64_t>(value);
  return nb::cast<double>(value);
}

DataType ToType(const std::string& name) { return Unwrap(DataType::Parse(name)); }

void BindOperations(nb::module_& module) {
  module.def("astype", [](const View& view, const std::string& dtype) {
    return Unwrap(view.AsType(ToType(dtype)));
  });
  module.def("rescale", [](const View& view, nb::handle scale, nb::handle offset,
                           const std::string& dtype) {
    return Unwrap(view.Rescale(ToOperand(scale), ToOperand(offset),
                               dtype.empty() ? std::nullopt : std::optional(ToType(dtype))));
  });
  module.def("decode_cf", [](const View& view) { return Unwrap(view.DecodeCf()); });
  module.def("pad", [](const View& view, const std::vector<std::pair<Index, Index>>& pairs,
                       const std::string& mode, nb::handle constants) {
    std::vector<PadWidth> widths;
    widths.reserve(pairs.size());
    for (const auto& [before, after] : pairs) widths.push_back({before, after});
    return Unwrap(view.Pad(widths, Unwrap(internal::ParsePadMode(mode)), ToOperand(constants)));
  });
  module.def("roll", [](const View& view, Index shift, int axis) {
    return Unwrap(view.Roll(shift, axis));
  });
  module.def("windows", [](const View& view, Index size, int axis) {
    return Unwrap(view.Windows(size, axis));
  });
  module.def("downsample", [](const View& view, const std::vector<Index>& factors,
                              const std::string& method) {
    return Unwrap(view.Downsample(factors, Unwrap(internal::ParseDownsampleMethod(method))));
  });
  module.def("full", [](const std::vector<Index>& shape, const View& value) {
    return Unwrap(Full(shape, Unwrap(value.Read()), value.dtype()));
  });
  module.def("find_axis", [](const View& view, const DimensionName& axis) {
    return Unwrap(view.domain().Find(ToIds({axis})[0]));
  });
}

}  // namespace

void BindComputed(nb::module_& module) { BindOperations(module); }

}  // namespace ixform::python
