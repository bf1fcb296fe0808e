// Files as the xarray engine sees them.

#include "python/bindings/support.h"

namespace ixform::python {

void BindDatasets(nb::module_& /*module*/) {}

}  // namespace ixform::python
