// Files as the xarray engine sees them.

#include <nanobind/stl/pair.h>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/hdf5/dimension_names.h"
#include "ixform/storage/hdf5/file.h"
#include "ixform/storage/node.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

using internal::Json;

std::string ToJsonText(const std::optional<NetcdfInfo>& netcdf) {
  if (!netcdf) return "null";
  Json attributes = Json::array();
  for (const auto& [name, value, dtype] : netcdf->attributes)
    attributes.push_back(Json::array({name, value, dtype ? Json(dtype->name()) : Json()}));
  return internal::DumpJson({{"attributes", std::move(attributes)},
                             {"unlimited", netcdf->unlimited},
                             {"contiguous", netcdf->contiguous}});
}

}  // namespace

void BindDatasets(nb::module_& module) {
  module.def("describe_netcdf", [](const View& view) { return ToJsonText(view.info().netcdf); });
  module.def("describe_netcdf", [](const Group& group) { return ToJsonText(group.netcdf); });
  module.def("list_netcdf_members", [](const Group& group) {
    return Released(group.list_netcdf_members ? group.list_netcdf_members : group.list_members);
  });
  module.def("name_dimensions", [](const std::vector<View>& arrays, int count) {
    std::vector<std::vector<std::string>> names = internal::NameDimensions(arrays, count);
    return std::pair(std::move(names), count);
  });
  module.def("close_files_at", [](const nb::bytes& location) {
    RunReleased([path = ToPath(location)] {
      internal::hdf5::File::CloseAt(path);
      return absl::OkStatus();
    });
  });
}

}  // namespace ixform::python
