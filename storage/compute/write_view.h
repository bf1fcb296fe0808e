// Brings a view into the form in which another stores its values.

#pragma once

#include "absl/status/statusor.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// A lazy view of `values` with the type, packing, missing value and epoch of `target`, and with its
// dimensions in that one's order if both have labels. The sizes need not agree. Other units or
// labels fail here, and a value that the target cannot hold fails when it is read.
absl::StatusOr<View> InStoredForm(const View& values, const View& target);

}  // namespace ixform::internal
