// Arrays and groups that are described now, and opened when they are first needed.

#pragma once

#include <functional>

#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// A view that `info` describes. Its first read or write calls `open`, perhaps on several threads at
// once, and checks the result against `info`. A failure is not remembered. Errors name
// `info.location`. The layout in `info` only guides plans, so it need not be the true one.
//
// With a recipe of no kind, it is "stored" at that location or, with none, is saved as the view
// that `open` gives. `concurrency` is as in Source.
View Defer(SourceInfo info, Recipe recipe, std::function<absl::StatusOr<View>()> open,
           int concurrency);

// The same for a group, which is "stored" at `info.location`. Nothing is checked.
Group DeferGroup(GroupInfo info, std::function<absl::StatusOr<Group>()> open);

// Stands in a recipe for the members of a join that a selection does not touch. It cannot be read.
View LeftOut(SourceInfo info);

// Whether `now` has the shape, labels, type, encoding and placement that were recorded.
enum class Growth : std::uint8_t { kRefused, kAllowed };
absl::Status CheckAsRecorded(const SourceInfo& recorded, const View& now, Growth growth);

}  // namespace ixform::internal
