// Many files by one name.
//
//   absl::StatusOr<std::vector<std::string>> days = ExpandPattern("daily/*.nc");

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/context.h"

namespace ixform {

// Whether it has *, ? or [...], and is neither the name of a local file nor an HTTP URL.
bool IsPattern(std::string_view location);

// The matches of a pattern on a disk or in a bucket, with "day2" before "day10". It may go on
// inside the files, as "*.h5ad/X" does. No match is NotFound. Any other location gives itself.
absl::StatusOr<std::vector<std::string>> ExpandPattern(std::string_view location,
                                                       const Context& context = Context());

}  // namespace ixform
