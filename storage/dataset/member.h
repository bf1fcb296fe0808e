// One of the files or groups that a join or an append brings together.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/dataset/coordinate.h"
#include "ixform/storage/dataset/variables.h"

namespace ixform::internal {

struct JoinMember {
  // Lists the variables. `name` stands for the group in messages if that has no location.
  static absl::StatusOr<JoinMember> Of(Group group, std::string name, const Names& dropped = {});

  // Reads the coordinate of the label and its bounds, if there is one, while the file is open.
  absl::Status LoadSteps(const std::string& label);

  bool Has(const std::string& variable) const;

  // The bounds of a coordinate come with its units and its calendar: CF lets them leave either out.
  absl::StatusOr<View> OpenArray(const std::string& variable, const std::string& label) const;

  Group group;
  std::string name;
  Names variables;
  std::optional<Coordinate> steps;
  std::map<std::string, View> loaded;
  Index length = 0;  // Along the label.
};

// Refuses members whose steps overlap or cannot be compared. If it `sorts`, it orders them by
// those.
absl::Status OrderMembers(std::vector<JoinMember>& members, const std::string& label, bool sorts);

}  // namespace ixform::internal
