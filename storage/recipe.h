// How to make a source or a group again, in any process.

#pragma once

#include <string>
#include <vector>

#include "ixform/storage/node.h"
#include "ixform/storage/view.h"
#include "nlohmann/json.hpp"

namespace ixform {

struct Recipe {
  std::string kind;  // "stored", "memory", "concat" and so on, or your own word. Empty if unknown.
  nlohmann::json arguments;
  std::vector<View> members;
  std::vector<Group> groups;
};

}  // namespace ixform
