// What it takes to make a view again: the sources that it touches, each described by itself.

#pragma once

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

struct DescribedSource {
  std::shared_ptr<const Source> source;
  Recipe recipe;  // Empty for a source that the caller knows.
};

// Each source comes once, after its recipe's members, and so the view's own is the last.
absl::StatusOr<std::vector<DescribedSource>> DescribeSources(
    const View& view, absl::FunctionRef<bool(const Source&)> is_known);

// The whole of one of the library's sources that have members.
absl::StatusOr<View> Remake(const Recipe& recipe);

}  // namespace ixform::internal
