// What a location holds: an array or a group.

#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/context.h"
#include "ixform/storage/view.h"

namespace ixform {

struct OpenOptions {
  bool writable = false;

  // Whether a write to local files is on the disk when it returns. It is atomic either way.
  bool sync = true;
};

struct Group {
  std::string format;
  std::string location;
  nlohmann::json attributes = nlohmann::json::object();

  // The names of the arrays and groups directly below, sorted.
  std::function<absl::StatusOr<std::vector<std::string>>()> list_members;

  // Opens a member, or something further below, as in "surface/temperature".
  std::function<absl::StatusOr<Node>(const std::string& path)> open_member;
};

struct Node {
  std::variant<View, Group> value;
};

}  // namespace ixform
