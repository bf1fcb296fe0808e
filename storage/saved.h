// Views and groups as JSON text, which names their files and records their steps.
//
//   absl::Status saved = year.Save("year.ixform.json");
//   absl::StatusOr<View> again = Open("year.ixform.json");
//
// The text holds no secret and runs no code. Opening it reads no member: each is opened by the
// first read that touches it, under the rule of trust in file.h, and must then have the shape, type
// and encoding that were recorded. docs/saved.md has the format and its limits.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ixform/storage/context.h"
#include "ixform/storage/node.h"
#include "ixform/storage/open_options.h"

namespace ixform {

// Replaces the file at a path or URL atomically.
absl::Status Save(const Node& node, const Location& location, const Context& context = Context());

// The same text, for a message. Both ends treat it as a file in `folder`, which is a path or a URL:
// locations are relative to that, and may lead only there and to the context's trusted places.
absl::StatusOr<std::string> ToJson(const Node& node, std::string_view folder,
                                   const Context& context = Context());
absl::StatusOr<Node> FromJson(std::string_view text, std::string_view folder,
                              const OpenOptions& options = {}, const Context& context = Context());

}  // namespace ixform
