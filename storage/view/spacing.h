// The attributes that depend on where the elements of an image lie:
//
//   "axis_spacing": {"x": {"step": 0.25, "origin": 0, "unit": "micrometer"}, ...}, by label;
//   "geotransform": GDAL's six numbers, for the dimensions "y" and "x";
//   "channel_names", and "scale_factor" or "add_offset" as lists: for each index of "c" or "s".
//
// Whatever gives an array's attributes to other positions restates them, with the functions here.

#pragma once

#include <map>
#include <string>
#include <string_view>

#include "ixform/storage/attributes.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

inline constexpr std::string_view kGeoTransformName = "geotransform";

struct Spacing {
  // For elements of which the i-th covers the old ones from start + i * factor on.
  void Regrid(double start, double factor) {
    origin += (start + (factor - 1) / 2) * step;
    step *= factor;
  }

  double step = 1;
  double origin = 0;  // The centre of the first element.
  std::string unit;   // Empty if it is not known.
};

using Spacings = std::map<std::string, Spacing>;

Spacings GetSpacings(const Attributes& attributes);
void SetSpacings(const Spacings& spacings, Attributes& attributes);

// Spacing::Regrid along `label`, for all the attributes.
void Regrid(const std::string& label, double start, double factor, Attributes& attributes);

// For an array whose elements along `label` are no longer evenly spaced.
void ForgetAxis(const std::string& label, Attributes& attributes);

// Restates them for views that are joined along `axis`, and keeps what holds for all.
void PlaceJoined(absl::Span<const View> views, int axis, Attributes& joined);

// The same for the tiles of a mosaic. Each origin has the rank of its tile.
void PlaceTiled(absl::Span<const View> tiles, absl::Span<const std::vector<Index>> origins,
                Attributes& joined);

// The first attribute by which `before` lies elsewhere than `after`, or an empty name.
std::string_view FindOtherPlace(const Attributes& before, const Attributes& after);

}  // namespace ixform::internal
