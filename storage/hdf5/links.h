// Finds objects by path, and lists groups. The caller holds the library's lock.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ixform/storage/hdf5/library.h"

namespace ixform::internal::hdf5 {

// Bounds each chain of links or of virtual datasets, and so ends a cycle.
inline constexpr int kMaxLinkDepth = 16;

// netCDF puts this before the name of a variable that is named like a dimension, but is not its
// coordinate. The plain name is taken by the dimension.
inline constexpr std::string_view kNonCoordinatePrefix = "_nc4_non_coord_";

// With a slash before each name, and so empty for the root.
std::string TidyPath(std::string_view path);

struct Target {
  std::string file;  // As an external link on the way names it, or else empty.
  std::string path;  // The rest of the way in that file, or else a path of hard links alone.
};

absl::StatusOr<Target> FollowPath(hid_t file, std::string_view path);

struct Link {
  std::string name;
  haddr_t address = HADDR_UNDEF;  // Of the object, if the link is a hard one.
};

// In the order of their creation, if the group has kept it, and otherwise by name.
absl::StatusOr<std::vector<Link>> ListLinks(hid_t group);

// Whether the link leads to a named data type, which is neither a group nor a dataset.
bool IsNamedType(hid_t group, const Link& link);

}  // namespace ixform::internal::hdf5
