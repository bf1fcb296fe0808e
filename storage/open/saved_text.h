// The one text that is a saved view, a pickle and a Dask token. docs/saved.md has its form.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ixform/storage/file.h"
#include "ixform/storage/recipe.h"

namespace ixform::internal {

inline constexpr int kSavedVersion = 1;

// The limits of a saved view. A pickle is code already, and has none.
inline constexpr Index kMaxSavedBytes = Index{256} << 20;
inline constexpr Index kMaxSavedDepth = 1000;
inline constexpr Index kMaxSavedPaths = Index{1} << 22;
inline constexpr Index kMaxSavedCopies = Index{256} << 20;

// What a part costs once the parts that it shares are counted for each use.
struct Expansion {
  void Include(const Expansion& member);

  // Adds the part's description to `copied_bytes`, which is the sum over all parts.
  absl::Status Check(Index& copied_bytes) const;

  Index depth = 0;
  Index paths = 1;
  Index description_bytes = 0;  // A step copies the attributes of its members.
};

// What a pickle keeps beside the text, which names each by its number.
struct Attachments {
  std::vector<Context> contexts;
  std::vector<View> arrays;
  std::vector<IndexTransform> transforms;

  // Stands for an identity, which may hold secrets.
  std::function<std::string(const std::string&)> digest;
};

// As if it lay in `file`.
absl::StatusOr<std::string> WriteSaved(const Node& node, const File& file);
absl::StatusOr<Node> ReadSaved(std::string_view text, const File& file, const Context& context,
                               const OpenOptions& options);

// Also says how each array was opened. Those that were open are opened again at once.
absl::StatusOr<std::string> WritePickled(const Node& node, Attachments& attachments);
absl::StatusOr<Node> ReadPickled(std::string_view text, const Attachments& attachments,
                                 const Context& context);

// Has the version of each array in place of its context. It cannot be read.
absl::StatusOr<std::string> WriteToken(const Node& node, Attachments& attachments);

// The name by which `file` leads to a location, and the location to which a name leads. No I/O.
std::string NameFrom(const File& file, const std::string& location);
std::string LocationFrom(const File& file, const std::string& name);

// Whether the query of a URL is a part of this identity.
bool HasQuery(std::string_view identity, std::string_view location);

// A version that nothing else has, for what has not been looked at.
std::string UniqueVersion();

// Every context knows saved views, but those of their members refuse them under this name.
inline constexpr std::string_view kSavedFormatName = "a saved view";
inline constexpr std::string_view kSavedEnding = ".ixform.json";
const FileFormat& SavedFormat(const Context& context);

}  // namespace ixform::internal
