// The steps of a view in text, other than operators.

#pragma once

#include <string_view>

#include "ixform/storage/view.h"

namespace ixform::internal {

// Text that is being parsed.
struct TextCursor {
  std::string_view whole;
  std::string_view rest;
  const Selection::ArrayLoader& load;
  int steps = 0;

  // Counts one computed step against the limit.
  absl::Status CountStep();

  // Parses some of the text, so that a message counts characters from the start of it all.
  absl::StatusOr<Selection> ParseSelection(std::string_view part) const;
};

// Whether a subscript comes next that is an expression of the view, as in "[v > 10]".
bool StartsWithMask(std::string_view text);

// Applies all the steps in brackets or after a dot that come next, up to such a subscript.
absl::StatusOr<View> ApplySteps(View view, TextCursor& text);

}  // namespace ixform::internal
