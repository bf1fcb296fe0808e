// Edits a JSON object as text. Parsing it and writing it again would round long integers.

#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ixform::internal {

struct ObjectText {
  ObjectText() = default;

  // `text` is valid JSON, or empty. What is not an object has no members.
  explicit ObjectText(std::string_view text);

  // The text of a member's value, which is empty if there is no such member.
  std::string_view Get(std::string_view key) const;
  void Set(std::string_view key, std::string value);

  // Indented by two spaces.
  std::string ToString() const;

  std::vector<std::pair<std::string, std::string>> members;
};

}  // namespace ixform::internal
