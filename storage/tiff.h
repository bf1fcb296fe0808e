// TIFF and BigTIFF files, read-only, with the conventions of OME, ImageJ, Aperio and GeoTIFF.
//
//   AddTiff(context);
//   absl::StatusOr<View> slide = Open("slide.tif", context);         // The first image.
//   absl::StatusOr<Group> levels = OpenGroup("slide.tif/0", context);  // Its levels.
//   absl::StatusOr<View> small = Open("slide.tif/0/2", context);

#pragma once

#include "ixform/storage/context.h"

namespace ixform {

void AddTiff(Context& context);

}  // namespace ixform
