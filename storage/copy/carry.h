// Copies chunks as they are stored, where each of the source's maps whole onto one of the target's.

#pragma once

#include "absl/functional/function_ref.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// Whether the view only shifts stored arrays by whole chunks, which are those of `to` in shape and
// in codecs, but for checksums. It does no I/O. Both views start at 0, and `to` is a whole array.
bool CanCarry(const View& from, const View& to);

// Fills `to`, which is empty. `progress` is told the bytes done, on the caller's thread.
absl::Status Carry(const View& from, const View& to, absl::FunctionRef<void(Index)> progress);

}  // namespace ixform::internal
