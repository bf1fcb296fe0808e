// Opening by location.

#include "ixform/storage/open.h"
#include "python/bindings/support.h"

namespace ixform::python {

void BindOpening(nb::module_& module) {
  module.def("open", [](const nb::bytes& location, const Context& context, bool writable, bool sync,
                        bool missing_raises, bool consolidated) {
    const OpenOptions options{writable, sync, missing_raises ? Missing::kRaise : Missing::kFill,
                              consolidated};
    return Released([&, path = ToPath(location)] { return OpenNode(path, context, options); })
        .value;
  });
}

}  // namespace ixform::python
