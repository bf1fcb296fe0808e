#include "ixform/storage/view/spacing.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "ixform/storage/base/json_text.h"
#include "ixform/transform/internal/maps.h"

namespace ixform::internal {
namespace {

constexpr std::string_view kSpacingName = "axis_spacing";
constexpr std::string_view kChannelNames = "channel_names";
constexpr std::string_view kListsByBand[] = {kChannelNames, "scale_factor", "add_offset"};

bool IsBandLabel(std::string_view label) { return label == "c" || label == "s"; }

// Whether it has an entry for each band.
bool IsList(const Attributes& attributes, std::string_view name) {
  const Json& value = attributes[name];
  return value.is_array() && (value.size() > 1 || name == kChannelNames);
}

bool HasGeoTransform(const Attributes& attributes) {
  const Json& numbers = attributes[kGeoTransformName];
  return numbers.is_array() && numbers.size() == 6 &&
         std::ranges::all_of(numbers, [](const Json& number) { return number.is_number(); });
}

bool DependsOnPlace(const Attributes& attributes) {
  return attributes.Find(kSpacingName) != nullptr || HasGeoTransform(attributes) ||
         std::ranges::any_of(kListsByBand, [&](auto name) { return IsList(attributes, name); });
}

void SetList(std::string_view name, Json list, Attributes& attributes) {
  if (name == kChannelNames) return attributes.Set({std::string(name), std::move(list)});
  const bool is_one_number =
      list[0].is_number() && std::count(list.begin(), list.end(), list[0]) == std::ssize(list);
  attributes.Set({std::string(name), is_one_number ? list[0] : list, DataType::Of<double>()});
}

// Where the entries cannot be matched with bands, names go. Coefficients stay as a list of lists,
// since the numbers are still packed.
void SetUnmatched(std::string_view name, const Json& list, Attributes& attributes) {
  if (name == kChannelNames) return attributes.Erase(name);
  attributes.Set({std::string(name), list[0].is_array() ? list : Json::array({list})});
}

void SelectBands(const View& view, std::string_view name, Attributes& attributes) {
  const IndexDomain& stored = view.info().domain;
  const Json& list = view.info().attributes[name];
  for (int out = 0; out < stored.rank(); ++out) {
    if (!IsBandLabel(stored[out].label) || stored[out].interval.size() != std::ssize(list))
      continue;
    const OutputMap& map = view.transform().maps()[out];
    const uint32_t inputs = InputMask(map);
    const RankVector<Index> shape = MaskedShape(view.domain(), inputs);
    if (view.domain().empty() || std::popcount(inputs) > 1 ||
        SaturatingProduct(shape) > std::ssize(list)) {
      return SetUnmatched(name, list, attributes);
    }
    Json selected;
    ForEachOutput(map, view.domain(), shape, [&](Index /*i*/, Index band) {
      if (band >= 0 && band < std::ssize(list)) selected.push_back(list[band]);
    });
    if (selected.empty()) return SetUnmatched(name, list, attributes);
    return SetList(name, std::move(selected), attributes);
  }
}

// Within the rounding of a position.
bool AreClose(double a, double b, double step) { return std::abs(a - b) <= 1e-6 * std::abs(step); }

bool HaveOneGeoTransform(const Attributes& a, const Attributes& b) {
  if (!HasGeoTransform(a) || !HasGeoTransform(b)) return false;
  const auto ours = a[kGeoTransformName].get<std::vector<double>>();
  const auto theirs = b[kGeoTransformName].get<std::vector<double>>();
  const double step = std::hypot(ours[1], ours[4]);
  return std::ranges::equal(ours, theirs, [&](double x, double y) { return AreClose(x, y, step); });
}

void JoinBands(absl::Span<const View> views, absl::Span<const Attributes> parts, int axis,
               std::string_view name, Attributes& joined) {
  const auto has_list = [&](const View& view) { return IsList(view.info().attributes, name); };
  if (std::ranges::none_of(views, has_list)) return;
  const bool joins_bands = IsBandLabel(views[0].domain()[axis].label);
  bool are_equal = true;
  bool fit = joins_bands;
  Json all = Json::array();
  for (size_t i = 0; i < parts.size(); ++i) {
    const Json& list = parts[i][name];
    are_equal &= list == parts[0][name];
    fit &= std::ssize(list) == views[i].shape()[axis];
    for (const Json& entry : list) all.push_back(entry);
  }
  if (all.empty()) return joined.Erase(name);
  if (fit) return SetList(name, std::move(all), joined);
  if (are_equal && !(joins_bands && parts[0][name].is_array()))
    return joined.Set(*parts[0].Find(name));
  SetUnmatched(name, all, joined);
}

// Those of each view, or none if no view has any that must be restated.
std::vector<Attributes> AttributesToPlace(absl::Span<const View> views) {
  const auto depends = [](const View& view) { return DependsOnPlace(view.info().attributes); };
  std::vector<Attributes> parts;
  if (std::ranges::none_of(views, depends)) return parts;
  for (const View& view : views) parts.push_back(view.attributes());
  return parts;
}

// `carried` has each of the `parts` carried back to where the join begins.
void KeepCommonPlace(absl::Span<const Attributes> parts, absl::Span<const Attributes> carried,
                     Attributes& joined) {
  Spacings first = GetSpacings(parts[0]);
  Spacings spacings = GetSpacings(carried[0]);
  bool is_one_map = true;
  for (size_t i = 0; i < parts.size(); ++i) {
    is_one_map &= HaveOneGeoTransform(carried[0], carried[i]);
    const Spacings theirs = GetSpacings(carried[i]);
    Spacings kept;
    for (const auto& [name, ours] : spacings) {
      const auto found = theirs.find(name);
      if (found == theirs.end()) continue;
      const Spacing& other = found->second;
      if (ours.unit != other.unit || !AreClose(ours.step, other.step, ours.step)) continue;
      if (AreClose(ours.origin, other.origin, ours.step)) {
        kept[name] = ours;
      } else if (first[name].origin == 0 && GetSpacings(parts[i])[name].origin == 0) {
        // The files of a series each count from 0.
        kept[name] = first[name];
      }
    }
    spacings = std::move(kept);
  }
  SetSpacings(spacings, joined);
  if (is_one_map) {
    joined.Set(*carried[0].Find(kGeoTransformName));
  } else if (HasGeoTransform(joined)) {
    joined.Erase(kGeoTransformName);
  }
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
  if (IsBandLabel(label)) attributes.Erase(kChannelNames);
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

void ForgetAxis(const std::string& label, Attributes& attributes) {
  Spacings spacings = GetSpacings(attributes);
  if (spacings.erase(label) > 0) SetSpacings(spacings, attributes);
  if ((label == "x" || label == "y") && HasGeoTransform(attributes))
    attributes.Erase(kGeoTransformName);
  if (IsBandLabel(label)) attributes.Erase(kChannelNames);
}

void PlaceJoined(absl::Span<const View> views, int axis, Attributes& joined) {
  const std::vector<Attributes> parts = AttributesToPlace(views);
  if (parts.empty()) return;
  for (const std::string_view name : kListsByBand) JoinBands(views, parts, axis, name, joined);
  std::vector<Attributes> carried = parts;
  double start = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    Regrid(views[0].domain()[axis].label, -start, 1, carried[i]);
    start += static_cast<double>(views[i].shape()[axis]);
  }
  KeepCommonPlace(parts, carried, joined);
}

void PlaceTiled(absl::Span<const View> tiles, absl::Span<const std::vector<Index>> origins,
                Attributes& joined) {
  const std::vector<Attributes> parts = AttributesToPlace(tiles);
  if (parts.empty()) return;
  std::vector<Attributes> carried = parts;
  bool shifts_bands = false;
  for (size_t i = 0; i < tiles.size(); ++i) {
    for (int d = 0; d < tiles[i].rank(); ++d) {
      const std::string& label = tiles[i].domain()[d].label;
      Regrid(label, -static_cast<double>(origins[i][d]), 1, carried[i]);
      shifts_bands |= IsBandLabel(label) && origins[i][d] != 0;
    }
  }
  KeepCommonPlace(parts, carried, joined);
  for (const std::string_view name : kListsByBand) {
    if (!IsList(parts[0], name)) continue;
    const auto differs = [&](const Attributes& part) { return part[name] != parts[0][name]; };
    if (shifts_bands || std::ranges::any_of(parts, differs)) {
      SetUnmatched(name, parts[0][name], joined);
    } else {
      joined.Set(*parts[0].Find(name));
    }
  }
}

std::string_view FindOtherPlace(const Attributes& before, const Attributes& after) {
  for (const std::string_view name : {kGeoTransformName, std::string_view("crs"), kSpacingName}) {
    if (before.Find(name) != nullptr && !SameJson(before[name], after[name])) return name;
  }
  return "";
}

namespace {

Attributes SelectedAttributes(const View& view) {
  Attributes attributes = view.info().attributes;
  if (!DependsOnPlace(attributes) ||
      view.transform() == IndexTransform::Identity(view.info().domain))
    return attributes;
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
  for (const std::string_view name : kListsByBand) {
    if (!IsList(view.info().attributes, name)) continue;
    attributes.Set(*view.info().attributes.Find(name));
    SelectBands(view, name, attributes);
  }
  return attributes;
}

}  // namespace
}  // namespace ixform::internal

ixform::Attributes ixform::View::attributes() const { return internal::SelectedAttributes(*this); }
