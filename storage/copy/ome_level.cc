#include "ixform/storage/copy/ome_level.h"

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/open.h"
#include "ixform/storage/open/saved_text.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/view/full.h"
#include "ixform/storage/view/spacing.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Some writers put each level in a group of its own, as "scale0/image".
constexpr int kMostFoldersUp = 2;

// Null if there is no such group, or it may not be read.
absl::StatusOr<Json> ReadMultiscales(const std::string& folder, const Access& access) {
  const File* saved = access.named_by.get();
  if (saved != nullptr &&
      !saved->Beside(NameFrom(*saved, folder + "/zarr.json"), access.context).ok())
    return Json();
  const absl::StatusOr<Group> group = OpenGroup(folder, {}, access.context);
  if (absl::IsCancelled(group.status())) return group.status();
  if (!group.ok()) return Json();
  const Attributes& attributes = group->info().attributes;
  const Json& ome = attributes["ome"];
  return ome.is_null() ? attributes["multiscales"] : Member(ome, "multiscales");
}

void ApplyTransformations(const Json& owner, size_t d, Spacing& spacing) {
  const auto entry = [d](const Json& list) {
    return list.is_array() && d < list.size() ? ToReal(list[d]) : std::nullopt;
  };
  for (const Json& transformation : Member(owner, "coordinateTransformations")) {
    const double scale = entry(Member(transformation, "scale")).value_or(1);
    spacing.step *= scale;
    spacing.origin =
        spacing.origin * scale + entry(Member(transformation, "translation")).value_or(0);
  }
}

// A view's own labels stay.
absl::StatusOr<View> Calibrate(const View& view, const Json& image, const Json& level) {
  SourceInfo info = view.info();
  const Json& axes = Member(image, "axes");
  if (!axes.is_array() || std::ssize(axes) != info.domain.rank()) return view;
  IndexDomain seen = view.domain();
  Spacings spacings;
  for (int d = 0; d < info.domain.rank(); ++d) {
    const std::string name = ToText(axes[d].is_string() ? axes[d] : Member(axes[d], "name"));
    std::string& label = info.domain.internal_dimensions()[d].label;
    if (name.empty() || (label.empty() && info.domain.Find(name).ok())) return view;
    if (label.empty()) label = name;
    Spacing& spacing = spacings[label] = {.unit = ToText(Member(axes[d], "unit"))};
    ApplyTransformations(level, d, spacing);
    ApplyTransformations(image, d, spacing);
    const OutputMap& map = view.transform().maps()[d];
    if (map.is_strided() && seen[map.input_dimension()].label.empty() && !seen.Find(label).ok())
      seen.internal_dimensions()[map.input_dimension()].label = label;
  }
  SetSpacings(spacings, info.attributes);
  info.location.clear();
  info.dimensions.clear();
  return Relabel(View(view.source()), std::move(info))
      .Apply(IndexTransform(Unchecked(), std::move(seen), view.transform().maps()));
}

}  // namespace

absl::StatusOr<View> WithAxesOfItsImage(const View& view) {
  const SourceInfo& info = view.info();
  if (!info.format.starts_with("zarr") || !info.access || !GetSpacings(info.attributes).empty())
    return view;
  size_t end = info.location.size();
  for (int up = 0; up < kMostFoldersUp; ++up) {
    end = info.location.rfind('/', end - 1);
    if (end == std::string::npos || end == 0 || info.location[end - 1] == '/') break;
    IXFORM_ASSIGN_OR_RETURN(const Json images,
                            ReadMultiscales(info.location.substr(0, end), *info.access));
    for (const Json& image : images) {
      for (const Json& level : Member(image, "datasets")) {
        if (Member(level, "path") == info.location.substr(end + 1))
          return Calibrate(view, image, level);
      }
    }
  }
  return view;
}

}  // namespace ixform::internal
