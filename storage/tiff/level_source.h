// A level of an image as a source.

#pragma once

#include <memory>

#include "ixform/storage/recipe.h"
#include "ixform/storage/tiff/image.h"

namespace ixform::internal::tiff {

inline constexpr std::string_view kFormat = "tiff";

// `image` is number `number` of the file. `path` is what follows the file in the location.
absl::StatusOr<View> OpenLevel(const TiffFile& file, const Image& image, Index number, Index level,
                               const std::string& path, std::shared_ptr<const Access> access);

}  // namespace ixform::internal::tiff
