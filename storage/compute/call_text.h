// Steps and their arguments, as typed in Python.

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

// The same for a value.
absl::StatusOr<Json> ConsumeValue(std::string_view& text);

}  // namespace ixform::internal
