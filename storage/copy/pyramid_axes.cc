#include "ixform/storage/copy/pyramid_axes.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

using Role = ImageAxis::Role;

Role RoleOf(const std::string& name) {
  const std::string lower = absl::AsciiStrToLower(name);
  const auto is_among = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, lower) != words.end();
  };
  if (is_among({"t", "time"})) return Role::kTime;
  if (is_among({"c", "s", "channel", "band", "sample"})) return Role::kChannel;
  if (is_among({"z", "y", "x", "depth", "height", "width", "lat", "lon", "latitude", "longitude"}))
    return Role::kSpace;
  return Role::kUnknown;
}

// Gives those that have none the free letters of "tczyx", from the last.
void NameTheUnnamed(std::vector<std::string>& names, IndexSpan shape) {
  const auto is_free = [&](const std::string& letter) {
    const Role role = RoleOf(letter);
    const auto alike = std::ranges::count(names, role, RoleOf);
    return std::ranges::count(names, letter) == 0 && alike < (role == Role::kSpace ? 3 : 1);
  };
  const size_t rank = names.size();
  const Index last = shape.back();
  const bool has_colours =
      rank >= 3 && (last == 3 || last == 4) && std::min(shape[rank - 2], shape[rank - 3]) > 4;
  if (has_colours && names.back().empty() && is_free("c")) names.back() = "c";
  for (std::string& name : std::views::reverse(names)) {
    for (const char* letter : {"x", "y", "z", "c", "t"}) {
      if (name.empty() && is_free(letter)) name = letter;
    }
  }
}

}  // namespace

absl::StatusOr<std::vector<ImageAxis>> ChooseImageAxes(const std::vector<std::string>& names,
                                                       IndexSpan shape) {
  if (names.size() < 2 || names.size() > 5)
    return InvalidArgument("an OME-Zarr image has 2 to 5 dimensions, not ", names.size());
  std::vector<std::string> chosen = names;
  NameTheUnnamed(chosen, shape);
  // TIFF's samples are what viewers know as channels.
  if (std::ranges::count(chosen, "c") == 0) std::ranges::replace(chosen, "s", "c");
  std::vector<ImageAxis> axes;
  axes.reserve(chosen.size());
  for (const std::string& name : chosen)
    axes.push_back({static_cast<int>(axes.size()), name, RoleOf(name)});
  const auto count = [&](Role role) { return std::ranges::count(axes, role, &ImageAxis::role); };
  for (ImageAxis& axis : std::views::reverse(axes)) {
    if (axis.role == Role::kUnknown && count(Role::kSpace) < 2) axis.role = Role::kSpace;
  }
  if (count(Role::kTime) > 1 || count(Role::kChannel) + count(Role::kUnknown) > 1 ||
      count(Role::kSpace) < 2 || count(Role::kSpace) > 3 || std::ranges::count(chosen, "") > 0) {
    return InvalidArgument(
        "OME-Zarr has two or three axes of space, and at most one of time and one other, but the "
        "dimensions are (",
        absl::StrJoin(chosen, ", "), "); select from them, or give labels among t, c, z, y and x");
  }
  std::ranges::stable_sort(axes, {}, &ImageAxis::role);
  return axes;
}

}  // namespace ixform::internal
