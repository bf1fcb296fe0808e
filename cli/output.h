// What the commands share in reporting.

#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "ixform/transform/index.h"

namespace ixform::cli {

// Such as "1.5 MiB".
std::string FormatBytes(Index bytes);

// Keeps one line up to date on standard error, if that is a terminal.
void ShowProgress(Index done_bytes, Index total_bytes);

using Appender = absl::FunctionRef<absl::Status(std::string_view bytes)>;

// Saves what `produce` appends. A failure leaves any earlier file of that name as it was.
absl::Status SaveFile(const std::string& path, absl::FunctionRef<absl::Status(Appender)> produce);

}  // namespace ixform::cli
