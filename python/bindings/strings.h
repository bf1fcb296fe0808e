// Moves text between the core and NumPy's StringDType, with no Python object for each element.

#pragma once

#include "python/bindings/support.h"

namespace ixform::python {

// `out` is a new array of StringDType in C order, with the shape of `texts`.
void PackStrings(const Array& texts, nb::handle out);

// `texts` is an array of StringDType in C order.
Array LoadStrings(nb::handle texts);

}  // namespace ixform::python
