// Groups: their members, changes to them, and the groups that are derived from them.

#include "ixform/storage/groups.h"

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/create.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

void BindGroupEdits(nb::module_& module) {
  module.def("create_group", [](const nb::bytes& location, const std::string& attributes,
                                int zarr_format, bool sync, const Context& context) {
    const GroupOptions options{FromJsonText(attributes), zarr_format, sync};
    return Released([&, path = ToPath(location)] { return CreateGroup(path, options, context); });
  });
  module.def("create_member_group",
             [](const Group& group, const std::string& name, const std::string& attributes) {
               return Released([&, parsed = FromJsonText(attributes)] {
                 return group.CreateGroup(name, parsed);
               });
             });
  module.def("create_member_array", [](const Group& group, const std::string& name,
                                       const std::vector<Index>& shape, const std::string& dtype,
                                       const nb::dict& given) {
    return Released([&, type = Unwrap(DataType::Parse(dtype)), options = ToCreateOptions(given)] {
      return group.CreateArray(name, shape, type, options);
    });
  });
  module.def("update_group_attributes", [](Group group, const std::string& changes) {
    RunReleased([&, parsed = FromJsonText(changes)] { return group.UpdateAttributes(parsed); });
    return group;
  });
  module.def("consolidate",
             [](const Group& group) { RunReleased([&] { return group.Consolidate(); }); });
}

}  // namespace

nb::object ToObject(Node node) {
  return std::visit([](auto& value) { return nb::cast(std::move(value)); }, node.value);
}

void BindGroups(nb::module_& module) {
  nb::class_<Group>(module, "Group")
      .def("location", [](const Group& self) { return FromPath(self.info().location); })
      .def("metadata",
           [](const Group& self) {
             return internal::DumpJson({{"format", self.info().format},
                                        {"attributes", self.info().attributes.AsStored()}});
           })
      .def("members",
           [](const Group& self) { return Released([&] { return self.ListMembers(); }); })
      .def("open", [](const Group& self, const std::string& name) {
        return ToObject(Released([&] { return self.Open(name); }));
      });
  BindGroupEdits(module);
  module.def("decode_group", [](const Group& group) { return DecodeCf(group); });
  module.def("concat_groups", [](const std::vector<Group>& groups, const std::string& label) {
    return Released([&] { return Concat(groups, label); });
  });
  module.def("join_members", [](const std::vector<View>& arrays, const std::string& label) {
    return Unwrap(internal::JoinMembers(arrays, label));
  });
}

}  // namespace ixform::python
