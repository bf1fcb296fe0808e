// netCDF-3 files (classic, 64-bit offset and CDF-5), read-only. They need no other library.
//
//   AddNetcdf(context);
//   absl::StatusOr<View> temperature = Open("year.nc/t", context);
//
// netCDF-4 files are HDF5. See hdf5.h.

#pragma once

#include "ixform/storage/context.h"

namespace ixform {

void AddNetcdf(Context& context);

}  // namespace ixform
