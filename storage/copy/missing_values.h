// Keeps, in a copy, which values xarray takes as missing. In Zarr v2 they are those that equal the
// fill value, which may be null. Everywhere else they equal the attribute _FillValue.

#pragma once

#include "ixform/storage/create_options.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// Whether the only missing value is the zero that zarr-python writes unasked in v2. As an attribute
// it would count as asked for.
bool HasOnlyUnaskedFill(const SourceInfo& info);

// Sets the fill value, unless one is given, and edits the attributes, which must be an object.
// Without `has_names` xarray cannot open the copy, and its fill value is only that.
void InheritFillValue(const View& source, bool has_names, CreateOptions& options);

}  // namespace ixform::internal
