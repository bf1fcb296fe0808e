// The arguments of a call as typed in Python.

#pragma once

#include <string_view>

#include "absl/types/span.h"
#include "ixform/storage/base/json_text.h"

namespace ixform::internal {

// Takes "(2, axis='x')" off the front of `text`, and returns an object with the arguments that are
// given, by their `names`. Tuples become lists, and a bare word such as np.float32 its last part.
absl::StatusOr<Json> ConsumeArguments(std::string_view& text,
                                      absl::Span<const std::string_view> names);

}  // namespace ixform::internal
