// Turns errno into a status.

#pragma once

#include <cerrno>
#include <string_view>
#include <system_error>

#include "ixform/transform/internal/status.h"

namespace ixform::internal {

// absl::ErrnoToStatus gives codes that ixform keeps for bad arguments and for lack of memory, and
// callers tell I/O errors from those by the code.
inline absl::Status SystemError(std::string_view action, int error = errno) {
  const absl::StatusCode code = error == ENOENT ? absl::StatusCode::kNotFound
                                : error == EACCES || error == EPERM
                                    ? absl::StatusCode::kPermissionDenied
                                    : absl::StatusCode::kUnavailable;
  return Error(code, "cannot ", action, ": ", std::generic_category().message(error));
}

}  // namespace ixform::internal
