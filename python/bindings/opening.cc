// Groups, and opening by location.

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/open.h"
#include "python/bindings/support.h"

namespace ixform::python {
namespace {

using internal::DumpJson;

nb::object ToObject(Node node) {
  return std::visit([](auto& value) { return nb::cast(std::move(value)); }, node.value);
}

}  // namespace

void BindOpening(nb::module_& module) {
  nb::class_<Group>(module, "Group")
      .def("location", [](const Group& self) { return FromPath(self.location); })
      .def("metadata",
           [](const Group& self) {
             return DumpJson({{"format", self.format}, {"attributes", self.attributes}});
           })
      .def("members", [](const Group& self) { return Released(self.list_members); })
      .def("open", [](const Group& self, const std::string& name) {
        return ToObject(Released([&] { return self.open_member(name); }));
      });
  module.def(
      "open",
      [](const nb::bytes& location, const Context& context, bool writable, bool sync,
         bool missing_raises, bool consolidated) {
        const OpenOptions options{writable, sync, missing_raises ? Missing::kRaise : Missing::kFill,
                                  consolidated};
        return ToObject(
            Released([&, path = ToPath(location)] { return OpenNode(path, context, options); }));
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg() = false, nb::arg() = false);
}

}  // namespace ixform::python
