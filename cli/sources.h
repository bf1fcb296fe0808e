// Turns the SOURCE and SELECTION arguments into a view or a group.

#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ixform/storage/open.h"

namespace ixform::cli {

// Knows every format and store. The flags change it before a command runs.
Context& CommandContext();

// The files that selections have named so far, as in "[@rows.npy]".
std::set<std::string>& IndexFilesRead();

// A number or a label.
DimensionId ToDimension(const std::string& word);

absl::StatusOr<View> Select(const View& view, const std::string& selection);

// With `concat`, or with steps on a group, the source is a dataset, and so is decoded.
absl::StatusOr<Node> OpenSource(const std::string& location, const std::string& selection,
                                const std::string& concat, const OpenOptions& options = {});

// Fails for a group, with the step that chooses one of its arrays.
absl::StatusOr<View> OneArray(const Node& node);

// The view itself, without a name, or the arrays that are directly in the group.
absl::StatusOr<std::vector<std::pair<std::string, View>>> ArraysOf(const Node& node);

}  // namespace ixform::cli
