// Stores an image at several resolutions, as OME-Zarr.
//
//   absl::StatusOr<Group> pyramid = WritePyramid(slide, "slide.zarr", {.levels = 5});

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ixform/storage/create.h"

namespace ixform {

struct PyramidOptions {
  // By default, as many as it takes until no spatial axis is longer than 256.
  std::optional<int> levels;

  // kMode suits an image of labels. It also takes the place of kMean for the indices of a palette.
  DownsampleMethod method = DownsampleMethod::kMean;

  // The size of an element, along each of the view's dimensions or along those named. By default it
  // is the source's spacing, or 1.
  std::vector<double> scale;
  std::map<std::string, double> scale_by_label;

  // For every level, in the view's order of dimensions. `target.attributes` are the group's.
  CopyOptions copy;
};

// Writes OME-Zarr 0.5, or 0.4 as Zarr v2, with the arrays "0", "1" and so on. Their axes are in the
// order time, channel, space. The view is read once, and each further level halves the spatial axes
// of the one before. The group's metadata comes last, so an interrupted pyramid is no image.
absl::StatusOr<Group> WritePyramid(const View& image, const Location& location,
                                   const PyramidOptions& options = {},
                                   const Context& context = Context());
absl::StatusOr<Group> WritePyramid(const View& image, std::shared_ptr<Store> store,
                                   std::string_view path, const PyramidOptions& options = {},
                                   const Context& context = Context());

}  // namespace ixform
