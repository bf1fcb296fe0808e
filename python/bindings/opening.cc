// Opening by location, and mosaics.

#include "ixform/storage/open.h"
#include "ixform/storage/overlay.h"
#include "python/bindings/support.h"

namespace ixform::python {

void BindOpening(nb::module_& module) {
  module.def("open", [](const nb::bytes& location, const Context& context, bool writable, bool sync,
                        bool missing_raises, bool consolidated) {
    const OpenOptions options{writable, sync, missing_raises ? Missing::kRaise : Missing::kFill,
                              consolidated};
    return Released([&, path = ToPath(location)] { return OpenNode(path, options, context); })
        .value;
  });
  module.def(
      "overlay",
      [](const std::vector<View>& views, const std::vector<std::vector<Index>>& origins,
         std::optional<std::vector<Index>> shape, const std::vector<View>& fill) {
        OverlayOptions options{std::move(shape)};
        if (!fill.empty()) options.fill_value = Operand(fill[0]);
        return Released([&] { return Overlay(views, origins, options); });
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace ixform::python
