// Carries a Python exception through the core in a status, from any thread to the caller's.

#pragma once

#include <nanobind/nanobind.h>

#include "absl/status/status.h"

namespace ixform::python {

// Needs the GIL. The status holds the exception for as long as a copy of it lives.
absl::Status FromPythonError(const nanobind::python_error& error,
                             absl::StatusCode code = absl::StatusCode::kUnknown);

// Needs the GIL. Raises that same exception, with the message of the status as a note.
void RaiseIfFromPython(const absl::Status& status);

}  // namespace ixform::python
