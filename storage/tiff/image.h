// Finds the images of a file, by the convention that its first page follows. Their numbers, shapes
// and axes are those of tifffile's series.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/attributes.h"
#include "ixform/storage/tiff/level.h"
#include "ixform/storage/view/spacing.h"

namespace ixform::internal::tiff {

struct Image {
  std::vector<Level> levels;  // From the largest.
  Attributes attributes;
  Spacings spacings;  // Of the first level.
  std::vector<std::string> notes;
};

struct ImageQuery {
  const TiffFile& file;
  const Page& first_page;
  std::string description;  // Of the first page: the one that names the convention.
  Index number = 0;
  bool needs_all_levels = false;
};

// NotFound if the file has fewer images.
absl::StatusOr<Image> FindImage(const TiffFile& file, Index number, bool needs_all_levels);

// The conventions. Each gives nothing if the file does not keep to it after all.
using FoundImage = absl::StatusOr<std::optional<Image>>;
FoundImage FindShapedImage(const ImageQuery& query);
FoundImage FindOmeImage(const ImageQuery& query);
FoundImage FindImageJImage(const ImageQuery& query);
FoundImage FindAperioImage(const ImageQuery& query);

bool IsShaped(std::string_view description);

// With no convention, pages that have one layout are a stack. This takes those from `first` on.
absl::StatusOr<std::vector<Level>> FindStacks(const TiffFile& file, Index first);

// Makes a stack that is a smaller copy of an earlier one a level of that, and picks an image.
FoundImage PickPyramid(std::vector<Level> stacks, Index number, bool levels_are_marked);

absl::Status NoSuchImage(Index number, Index count);

std::string NoteOfAbsent(Index planes);

// Adds GeoTIFF's placement, and GDAL's missing value and packing.
absl::Status DescribeGeoTiff(const Handle& file, const Page& page, Image& image);

// UDUNITS' name for a symbol such as "µm". Any other text stays as it is.
std::string UnitName(std::string_view symbol);

// Text from a file, with U+FFFD for what is not UTF-8.
std::string ValidText(std::string_view text);

}  // namespace ixform::internal::tiff
