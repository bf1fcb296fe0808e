// Shows a view's values as NumPy's print does.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// Past 1,000 elements it shows, and reads, only the first and last three along each dimension.
absl::StatusOr<std::string> FormatValues(const View& view);

}  // namespace ixform::internal
