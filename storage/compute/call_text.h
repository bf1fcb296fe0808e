// The arguments of a call as typed in Python.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "ixform/storage/base/json_text.h"

namespace ixform::internal {

// One step of a chain: "[2:8]", ".T" or ".sel(lat=slice(35, 60))".
//
// Among values, tuples become lists, a bare word such as np.float32 its last part, and a slice
// {"slice": [start, stop, step]}.
struct TextStep {
  struct Keyword {
    std::string name;
    Json value;
  };

  // An object with the arguments that are given, by their `names`.
  absl::StatusOr<Json> Bind(absl::Span<const std::string_view> names) const;

  std::string name;       // Empty for a plain subscript.
  std::string_view text;  // All of the step, which View::Select takes.

  // A subscript has its terms here if they are plain values, as in ['t'].
  std::vector<Json> positional;
  std::vector<Keyword> keywords;
};

// Takes a step, and the spaces around it, off the front of `text`.
absl::StatusOr<TextStep> ConsumeStep(std::string_view& text);

// Takes "(2, axis='x')" off the front of `text`, and returns an object with the arguments that are
// given, by their `names`. Tuples become lists, and a bare word such as np.float32 its last part.
absl::StatusOr<Json> ConsumeArguments(std::string_view& text,
                                      absl::Span<const std::string_view> names);

}  // namespace ixform::internal
