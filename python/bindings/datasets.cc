// The names of dimensions, as the xarray engine needs them.

#include <nanobind/stl/pair.h>

#include "ixform/storage/hdf5/dimension_names.h"
#include "python/bindings/support.h"

namespace ixform::python {

void BindDatasets(nb::module_& module) {
  module.def("name_dimensions", [](const std::vector<View>& arrays, int count) {
    std::vector<std::vector<std::string>> names = internal::NameDimensions(arrays, count);
    return std::pair(std::move(names), count);
  });
}

}  // namespace ixform::python
