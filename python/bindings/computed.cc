// Computed views.

#include "python/bindings/support.h"

namespace ixform::python {

void BindComputed(nb::module_& /*module*/) {}

}  // namespace ixform::python
