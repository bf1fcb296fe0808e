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

Json TypedAttributes(const Attributes& attributes) {
  Json typed = Json::array();
  for (const Attribute& attribute : attributes) {
    if (attribute.is_bookkeeping) continue;
    typed.push_back(Json::array({attribute.name, attribute.value,
                                 attribute.dtype ? Json(attribute.dtype->name()) : Json()}));
  }
  return typed;
}

std::string DescribeVariable(const View& view) {
  const SourceInfo& info = view.info();
  if (info.format.starts_with("zarr")) return "null";
  Json unlimited = Json::array();
  for (const StoredDimension& dimension : info.dimensions) {
    if (dimension.is_unlimited) unlimited.push_back(dimension.name);
  }
  return internal::DumpJson({{"attributes", TypedAttributes(info.attributes)},
                             {"unlimited", unlimited},
                             {"contiguous", info.is_contiguous}});
}

}  // namespace

void BindDatasets(nb::module_& module) {
  module.def("describe_netcdf", DescribeVariable);
  module.def("describe_netcdf", [](const Group& group) {
    return internal::DumpJson(
        {{"attributes", TypedAttributes(group.info().attributes)}, {"unlimited", Json::array()}});
  });
  module.def("list_netcdf_members",
             [](const Group& group) { return Released([&] { return group.ListVariables(); }); });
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
