#include "ixform/storage/view/spacing.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "ixform/storage/base/json_text.h"

namespace ixform::internal {
namespace {

constexpr std::string_view kSpacingName = "axis_spacing";

bool HasGeoTransform(const Attributes& attributes) {
  const Json& numbers = attributes[kGeoTransformName];
  return numbers.is_array() && numbers.size() == 6 &&
         std::ranges::all_of(numbers, [](const Json& number) { return number.is_number(); });
}

}  // namespace

Spacings GetSpacings(const Attributes& attributes) {
  Spacings spacings;
  const Json& listed = attributes[kSpacingName];
  if (!listed.is_object()) return spacings;
  for (const auto& [label, entry] : listed.items()) {
    const std::optional<double> step = ToReal(Member(entry, "step"));
    const double origin = ToReal(Member(entry, "origin")).value_or(0);
    if (step && std::isnormal(*step) && std::isfinite(origin))
      spacings[label] = {*step, origin, ToText(Member(entry, "unit"))};
  }
  return spacings;
}

void SetSpacings(const Spacings& spacings, Attributes& attributes) {
  if (spacings.empty()) {
    if (!GetSpacings(attributes).empty()) attributes.Erase(kSpacingName);
    return;
  }
  Json listed;
  for (const auto& [label, spacing] : spacings) {
    listed[label] = {{"step", spacing.step}, {"origin", spacing.origin}};
    if (!spacing.unit.empty()) listed[label]["unit"] = spacing.unit;
  }
  attributes.Set({std::string(kSpacingName), std::move(listed)});
}

void Regrid(const std::string& label, double start, double factor, Attributes& attributes) {
  if (start == 0 && factor == 1) return;
  if (Spacings spacings = GetSpacings(attributes); spacings.contains(label)) {
    spacings[label].Regrid(start, factor);
    SetSpacings(spacings, attributes);
  }
  if ((label != "x" && label != "y") || !HasGeoTransform(attributes)) return;
  auto numbers = attributes[kGeoTransformName].get<std::vector<double>>();
  for (const int corner : {0, 3}) {
    double& step = numbers[corner + (label == "x" ? 1 : 2)];
    numbers[corner] += start * step;
    step *= factor;
  }
  attributes.Set({std::string(kGeoTransformName), numbers, DataType::Of<double>()});
}

Attributes SelectedAttributes(const View& view) {
  Attributes attributes = view.info().attributes;
  if (attributes.Find(kSpacingName) == nullptr && !HasGeoTransform(attributes)) return attributes;
  const IndexDomain& stored = view.info().domain;
  std::map<std::string, std::string> new_labels;  // Of the dimensions that are evenly selected.
  for (int out = 0; out < stored.rank(); ++out) {
    const std::string label(stored[out].label);
    const OutputMap& map = view.transform().maps()[out];
    if (map.is_strided()) {
      const Dimension& seen = view.domain()[map.input_dimension()];
      const auto step = static_cast<double>(map.stride());
      const double first = static_cast<double>(map.offset()) +
                           step * static_cast<double>(seen.interval.inclusive_min());
      Regrid(label, first - (step - 1) / 2, step, attributes);
      new_labels[label] = std::string(seen.label);
    } else if ((label == "x" || label == "y") && HasGeoTransform(attributes)) {
      attributes.Erase(kGeoTransformName);
    }
  }
  Spacings spacings;
  for (const auto& [label, spacing] : GetSpacings(attributes)) {
    const auto found = new_labels.find(label);
    if (found != new_labels.end() && !found->second.empty()) spacings[found->second] = spacing;
  }
  SetSpacings(spacings, attributes);
  const auto is_renamed = [&](const char* label) {
    return new_labels.contains(label) && new_labels[label] != label;
  };
  if ((is_renamed("x") || is_renamed("y")) && HasGeoTransform(attributes))
    attributes.Erase(kGeoTransformName);
  return attributes;
}

}  // namespace ixform::internal
