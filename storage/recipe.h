// How to make a source or a group again, in any process. Saved views and pickles are made of these.
//
//   Recipe Describe(absl::Span<const size_t>) const override { return {"noise", {{"seed", 7}}}; }
//
//   context.AddKind("noise", [](const Recipe& recipe, const Context&) -> absl::StatusOr<Node> {...

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ixform/storage/context.h"
#include "ixform/storage/node.h"
#include "ixform/storage/open_options.h"
#include "ixform/storage/view.h"
#include "nlohmann/json.hpp"

namespace ixform {

// A recipe may come from anyone, so what makes it again checks it, and does no I/O. Files are
// named only by `members` and `groups`, whose locations are kept relative and checked for trust.
struct Recipe {
  std::string kind;  // "stored", "memory", "concat" and so on, or your own word. Empty if unknown.
  nlohmann::json arguments;  // An object, or null.
  std::vector<View> members;
  std::vector<Group> groups;
  std::vector<IndexTransform> transforms;

  // For a source whose shape, type and attributes do not follow from the rest.
  std::optional<SourceInfo> description;

  absl::Status error;  // Why there is no recipe.
};

// How something stored was opened, so that a pickle opens it in the same way.
struct Access {
  Context context;
  OpenOptions options;

  // Of a member of a saved view: that file, and whether the member was saved from a URL with a
  // query.
  std::shared_ptr<const File> named_by = nullptr;
  bool needs_query = false;
};

}  // namespace ixform
