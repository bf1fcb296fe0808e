// Kerchunk's references: a JSON file that presents ranges of other files as Zarr, read-only.
//
//   AddReferences(context);
//   context.set_trusted({"s3://noaa-gfs-bdp-pds/"});
//   absl::StatusOr<View> winds = Open("gfs.json/u10", context);
//
// A reference may lead to the file's own folder or origin, and to what the context trusts.

#pragma once

#include "ixform/storage/context.h"

namespace ixform {

void AddReferences(Context& context);

}  // namespace ixform
