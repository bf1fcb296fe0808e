#include "ixform/storage/zarr/object_text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ixform/storage/base/json_text.h"

namespace ixform::internal {
namespace {

// Where the key or value that starts at `at` ends.
size_t EndOfItem(std::string_view text, size_t at) {
  int depth = 0;
  bool in_string = false;
  for (; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++at;
    } else if (depth == 0 && (c == ':' || c == ',' || c == '}')) {
      return at;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (c == '}' || c == ']') {
      --depth;
    }
  }
  return text.size();
}

}  // namespace

// A line break never lies inside a string, so indentation can be changed by replacing text.
ObjectText::ObjectText(std::string_view text) {
  size_t at = text.find_first_of("{[\"");
  if (at == std::string_view::npos || text[at] != '{') return;
  while (true) {
    const size_t colon = EndOfItem(text, at + 1);
    if (colon == text.size() || text[colon] != ':') return;
    const size_t end = EndOfItem(text, colon + 1);
    const std::string_view value =
        absl::StripAsciiWhitespace(text.substr(colon + 1, end - colon - 1));
    members.emplace_back(ToText(Json::parse(text.substr(at + 1, colon - at - 1))),
                         absl::StrReplaceAll(value, {{"\n  ", "\n"}}));
    at = end;
  }
}

// Of two members with one key, the last counts.
std::string_view ObjectText::Get(std::string_view key) const {
  std::string_view found;
  for (const auto& [name, value] : members) {
    if (name == key) found = value;
  }
  return found;
}

void ObjectText::Set(std::string_view key, std::string value) {
  if (Get(key).empty()) {
    members.emplace_back(key, std::move(value));
    return;
  }
  for (auto& [name, text] : members) {
    if (name == key) text = value;
  }
}

std::string ObjectText::ToString() const {
  if (members.empty()) return "{}";
  std::string text;
  for (const auto& [name, value] : members) {
    absl::StrAppend(&text, text.empty() ? "{" : ",", "\n  ", DumpJson(name), ": ",
                    absl::StrReplaceAll(absl::StripAsciiWhitespace(value), {{"\n", "\n  "}}));
  }
  return text + "\n}";
}

}  // namespace ixform::internal
