// Which members a selection needs, and what makes each kind of recipe again.

#pragma once

#include <map>
#include <set>

#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

// For each source with members that a read of the view would pass, the members that it goes on to.
using NeededMembers = std::map<const Source*, std::set<size_t>>;
absl::StatusOr<NeededMembers> FindNeededMembers(const View& view);

// These may throw, as nlohmann_json does. The second knows only the library's own kinds of views.
absl::StatusOr<Node> Remake(const Recipe& recipe, const Context& context);
absl::StatusOr<View> RemakeView(const Recipe& recipe);

}  // namespace ixform::internal
