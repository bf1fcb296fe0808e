// Turns the SOURCE and SELECTION arguments into a view.

#pragma once

#include <string>

#include "ixform/storage/open.h"

namespace ixform::cli {

// Knows every format and store. The flags change it before a command runs.
Context& CommandContext();

absl::StatusOr<View> Select(const View& view, const std::string& selection);

absl::StatusOr<View> OpenSelection(const std::string& location, const std::string& selection,
                                   const OpenOptions& options = {});

}  // namespace ixform::cli
