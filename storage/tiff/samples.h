// Turns rows of samples as TIFF packs them into elements.

#pragma once

#include <cstddef>

#include "ixform/storage/tiff/page.h"

namespace ixform::internal::tiff {

// Unimplemented unless RestoreSamples can serve this layout.
absl::Status CheckSamples(const Layout& layout, const DataType& dtype);

// Whether `packed` may be `elements` below.
bool RestoresInPlace(const Layout& layout, const DataType& dtype);

// Widens the samples, puts them in the machine's byte order, and undoes the predictor.
void RestoreSamples(const Layout& layout, const DataType& dtype, Index rows,
                    const std::byte* packed, std::byte* elements);

}  // namespace ixform::internal::tiff
