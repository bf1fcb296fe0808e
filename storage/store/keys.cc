#include "ixform/storage/store/keys.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

absl::Status CheckKey(std::string_view key) {
  bool escapes = key.starts_with('/') || key.find('\0') != std::string_view::npos;
  for (const std::string_view part : absl::StrSplit(key, '/')) escapes |= part == "..";
  return escapes
             ? InvalidArgument("the key \"", absl::CHexEscape(key), "\" leads outside the store")
             : absl::OkStatus();
}

std::string JoinKey(std::string_view root, std::string_view key) {
  return absl::StrCat(root, root == "/" || key.empty() ? "" : "/", key);
}

std::string Locate(const Store& store, std::string_view key) {
  if (key.ends_with('/')) key.remove_suffix(1);
  std::string location = store.location();
  if (key.empty()) return location;
  if (!location.starts_with("http")) return JoinKey(location, key);
  return LocateInside(location, absl::StrCat("/", key));
}

std::string LocateInside(std::string_view location, std::string_view path) {
  if (!location.starts_with("http")) return absl::StrCat(location, path);
  return absl::StrCat(location,
                      absl::StrReplaceAll(path, {{"%", "%25"}, {"#", "%23"}, {"?", "%3F"}}));
}

}  // namespace ixform::internal
