// HDF5 and netCDF-4 files, read-only.
//
//   AddHdf5(context);
//   absl::StatusOr<View> frames = Open("run.h5/camera/frames", context);

#pragma once

#include "ixform/storage/context.h"

namespace ixform {

void AddHdf5(Context& context);

}  // namespace ixform
