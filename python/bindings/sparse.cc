// Rows of sparse matrices.

#include "python/bindings/support.h"

namespace ixform::python {

void BindSparse(nb::module_& /*module*/) {}

}  // namespace ixform::python
