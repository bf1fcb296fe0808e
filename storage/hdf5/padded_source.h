// Extends a netCDF variable to the length of its unlimited dimensions.

#pragma once

#include <memory>
#include <string>

#include "ixform/storage/context.h"
#include "ixform/storage/source.h"

namespace ixform::internal::hdf5 {

// `fill` is one element, or the text of a variable-length one.
absl::StatusOr<std::shared_ptr<const Source>> MakePaddedSource(std::shared_ptr<const Source> stored,
                                                               IndexSpan shape, std::string fill,
                                                               const Context& context);

}  // namespace ixform::internal::hdf5
