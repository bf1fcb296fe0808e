// What the commands share in reporting.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "ixform/storage/node.h"

namespace ixform::cli {

// Text that came from a file, as JSON wherever it could disturb a terminal.
std::string Printable(const std::string& text);

// Such as "1.5 MiB".
std::string FormatBytes(Index bytes);

// Keeps one line up to date on standard error, if that is a terminal.
void ShowProgress(Index done_bytes, Index total_bytes);

// Refuses a name that promises another format than the one whose suffix is `written`.
absl::Status CheckSuffix(const std::string& output, std::string_view written);

// Refuses a file that holds `source` or indices, or that `node` is read from.
absl::Status CheckIsNoSource(const std::string& output, const std::string& source,
                             const Node& node);

}  // namespace ixform::cli
