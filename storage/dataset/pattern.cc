#include "ixform/storage/pattern.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ixform/storage/context/locations.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

constexpr std::string_view kWildcards = "*?[";

bool HasWildcard(std::string_view text) {
  return text.find_first_of(kWildcards) != std::string_view::npos;
}

// Sorts "day2" before "day10": each run of digits gets its length in front.
std::string NaturalKey(std::string_view name) {
  std::string key;
  while (!name.empty()) {
    const size_t count = std::min(name.find_first_not_of("0123456789"), name.size());
    const size_t zeros = std::min(name.find_first_not_of('0'), count);
    if (count > 0) key += {'0', static_cast<char>(std::min<size_t>(count - zeros, 127))};
    key += count > 0 ? name.substr(zeros, count - zeros) : name.substr(0, 1);
    name.remove_prefix(std::max<size_t>(count, 1));
  }
  return key;
}

// `folder` is empty or ends with a slash. One that is not there is empty.
absl::StatusOr<std::vector<std::string>> ListFolder(const std::string& folder,
                                                    const Context& context) {
  if (!SchemeOf(folder).empty()) {
    IXFORM_ASSIGN_OR_RETURN(const std::shared_ptr<Store> store, OpenStore(folder, context, false));
    return store->List("");
  }
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder + ".", error))
    names.push_back(entry.path().filename().string());
  if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory)
    return absl::ErrnoToStatus(error.value(), folder);
  return names;
}

// Whether the path is there, or leads into a file.
bool LeadsSomewhere(std::filesystem::path path) {
  std::error_code ignored;
  if (std::filesystem::exists(std::filesystem::symlink_status(path, ignored))) return true;
  while (path.has_relative_path() && !std::filesystem::exists(path, ignored))
    path = path.parent_path();
  return std::filesystem::is_regular_file(path, ignored);
}

absl::StatusOr<std::vector<std::string>> Expand(const std::string& pattern,
                                                const Context& context) {
  const size_t start = pattern.rfind('/', pattern.find_first_of(kWildcards)) + 1;
  std::vector<std::string> folders = {pattern.substr(0, start)};
  const std::vector<std::string> segments =
      absl::StrSplit(pattern.substr(start), '/', absl::SkipEmpty());
  for (const std::string& segment : segments) {
    std::vector<std::string> below;
    for (const std::string& folder : folders) {
      if (!HasWildcard(segment)) {
        below.push_back(absl::StrCat(folder, segment, "/"));
        continue;
      }
      IXFORM_ASSIGN_OR_RETURN(const auto names, ListFolder(folder, context));
      for (const std::string& listed : names) {
        const std::string name(absl::StripSuffix(listed, "/"));
        if (fnmatch(segment.c_str(), name.c_str(), FNM_PERIOD | FNM_NOESCAPE) == 0)
          below.push_back(absl::StrCat(folder, name, "/"));
      }
    }
    folders = std::move(below);
  }
  std::vector<std::pair<std::string, std::string>> keyed;
  for (std::string& match : folders) {
    match.pop_back();
    if (!SchemeOf(match).empty() || LeadsSomewhere(match))
      keyed.emplace_back(NaturalKey(match), match);
  }
  if (keyed.empty()) return absl::NotFoundError(absl::StrCat("no file matches ", pattern));
  std::ranges::sort(keyed);
  std::vector<std::string> matches;
  matches.reserve(keyed.size());
  for (auto& [key, match] : keyed) matches.push_back(std::move(match));
  return matches;
}

}  // namespace
}  // namespace internal

bool IsPattern(std::string_view location) {
  const std::string scheme = internal::SchemeOf(location);
  if (!internal::HasWildcard(location) || scheme == "http" || scheme == "https") return false;
  if (!scheme.empty() && scheme != "file") return true;
  return !internal::LeadsSomewhere(internal::PathOf(location));
}

absl::StatusOr<std::vector<std::string>> ExpandPattern(std::string_view location,
                                                       const Context& context) {
  return internal::NoThrow([&]() -> absl::StatusOr<std::vector<std::string>> {
    IXFORM_RETURN_IF_ERROR(internal::CheckNotMistakenUrl(location));
    if (!IsPattern(location)) return std::vector{std::string(location)};
    const bool is_file_url = internal::SchemeOf(location) == "file";
    return internal::Expand(is_file_url ? internal::PathOf(location) : std::string(location),
                            context);
  });
}

}  // namespace ixform
