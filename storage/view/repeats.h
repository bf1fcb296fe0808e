// Lets a view be read in many blocks without computing the same operand for each.

#pragma once

#include "ixform/storage/view.h"

namespace ixform::internal {

// A view with the same values that starts at 0. Each operand that it repeats, as t - t.mean(0) does
// the mean, is read when it is first needed, and kept for as long as the result lives. So use the
// result for one run of reads, and do not save it. If nothing is repeated it has the same source.
// It does no I/O.
absl::StatusOr<View> KeepingRepeats(const View& view);

}  // namespace ixform::internal
