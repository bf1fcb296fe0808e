// Downsamples stored numbers by their mean, in such a way that their encoding still holds.

#pragma once

#include <optional>

#include "ixform/storage/view.h"

namespace ixform::internal {

// The sign and the missing values of integers or reals. Nothing if a plain mean serves. A scale and
// an offset do not bear on a mean, so bands may each have their own.
std::optional<Encoding> EncodingForMeans(Attributes attributes, const DataType& dtype);

// The mean of the elements of each block that are not missing. It is missing only if they all are.
// The result has the view's type, and no encoding among its attributes.
absl::StatusOr<View> DownsampleEncoded(const View& view, IndexSpan factors,
                                       const Encoding& encoding);

}  // namespace ixform::internal
