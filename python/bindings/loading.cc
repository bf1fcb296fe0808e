// Reading ahead.

#include "python/bindings/support.h"

namespace ixform::python {

void BindLoading(nb::module_& /*module*/) {}

}  // namespace ixform::python
