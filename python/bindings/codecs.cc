// Codecs that are written in Python.

#include "python/bindings/support.h"

namespace ixform::python {

void BindCodecs(nb::module_& /*module*/) {}

}  // namespace ixform::python
