// Codecs that are written in Python.

#pragma once

#include <string>

#include "ixform/storage/codec.h"

namespace ixform::python {

// A CodecFinder over the registries of numcodecs and zarr. It takes the GIL itself.
absl::StatusOr<CodecDefinition> FindPythonCodec(const std::string& name, int zarr_format);

}  // namespace ixform::python
