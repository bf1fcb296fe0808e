#include "ixform/storage/dataset/variables.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/full.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// The first of each row stands for the others.
constexpr std::array<std::array<std::string_view, 6>, 13> kUnitSynonyms{{
    {"degrees_east", "degree_east", "degrees_E", "degree_E", "degreesE", "degreeE"},
    {"degrees_north", "degree_north", "degrees_N", "degree_N", "degreesN", "degreeN"},
    {"degrees", "degree", "deg"},
    {"K", "kelvin", "Kelvin", "degK", "deg_K", "degrees_K"},
    {"degC", "celsius", "Celsius", "degree_Celsius", "degrees_C", "deg_C"},
    {"m", "meter", "meters", "metre", "metres"},
    {"hPa", "mbar", "millibar", "millibars"},
    {"Pa", "pascal", "pascals"},
    {"s", "sec", "second", "seconds"},
    {"h", "hr", "hour", "hours"},
    {"d", "day", "days"},
    {"m s-1", "m/s", "m.s-1"},
    {"%", "percent"},
}};

std::string UsualUnits(std::string_view units) {
  std::string plain =
      absl::StrReplaceAll(absl::StripAsciiWhitespace(units), {{"**", ""}, {"^", ""}});
  for (const auto& row : kUnitSynonyms) {
    if (!plain.empty() && std::ranges::count(row, plain) > 0) return std::string(row[0]);
  }
  return plain;
}

// Where some may be missing, they stay numbers, with NaN for those.
absl::StatusOr<View> DecodeBooleans(const View& view) {
  IXFORM_ASSIGN_OR_RETURN(const Encoding encoding, view.info().encoding());
  IXFORM_ASSIGN_OR_RETURN(const View decoded, encoding.is_encoded()
                                                  ? view.DecodeCf()
                                                  : view.AsType(DataType::Of<bool>()));
  Attributes attributes = decoded.info().attributes;
  attributes.Erase("dtype");
  return WithAttributes(decoded, std::move(attributes));
}

}  // namespace

absl::Status CheckDepth(int depth) {
  constexpr int kMostLevels = 32;
  if (depth <= kMostLevels) return absl::OkStatus();
  return InvalidArgument("groups are nested past the limit of ", kMostLevels);
}

bool IsLasting(const absl::Status& error) {
  return absl::IsInvalidArgument(error) || absl::IsUnimplemented(error) ||
         absl::IsNotFound(error) || absl::IsDataLoss(error) || absl::IsPermissionDenied(error);
}

absl::StatusOr<std::vector<Variable>> OpenVariables(const Group& group) {
  IXFORM_ASSIGN_OR_RETURN(const Names names, group.ListVariables());
  std::vector<Variable> variables;
  for (const std::string& name : names) {
    const absl::StatusOr<Node> node = group.Open(name);
    if (!node.ok() && !IsLasting(node.status())) return node.status();
    if (const View* view = node.ok() ? std::get_if<View>(&node->value) : nullptr)
      variables.push_back({name, *view});
  }
  return variables;
}

int FindAxis(const View& view, std::string_view label) {
  const Names names = view.dimension_names();
  const auto found = std::ranges::find(names, label);
  return label.empty() || found == names.end() ? -1 : static_cast<int>(found - names.begin());
}

absl::Status CheckLabel(absl::Span<const Variable> variables, const std::string& label) {
  std::set<std::string> known;
  for (const Variable& variable : variables) {
    for (std::string& name : variable.view.dimension_names()) known.insert(std::move(name));
  }
  known.erase("");
  if (known.contains(label)) return absl::OkStatus();
  return InvalidArgument("no array has a dimension \"", label, "\"",
                         known.empty() ? "" : "; the dimensions are ", absl::StrJoin(known, ", "));
}

bool IsCharacters(const View& view) {
  return view.dtype().kind() == Kind::kFixedBytes && view.dtype().item_size() == 1 &&
         view.rank() > 0;
}

bool IsDimensionCoordinate(std::string_view name, const View& view) {
  const bool is_flat = view.rank() == 1 || (view.rank() == 2 && IsCharacters(view));
  return is_flat && FindAxis(view, name) == 0;
}

Names ListedCoordinates(const Attributes& attributes) {
  return absl::StrSplit(ToText(attributes["coordinates"]), ' ', absl::SkipEmpty());
}

std::string BoundsName(const View& view) {
  const Attributes& attributes = view.info().attributes;
  return ToText(attributes[attributes.Find("bounds") != nullptr ? "bounds" : "climatology"]);
}

bool MayBeBounds(const View& view) { return std::ranges::count(view.shape(), 2) > 0; }

std::set<std::string> FindCoordinates(const Group& group, absl::Span<const Variable> variables) {
  std::set<std::string> found;
  for (std::string& name : ListedCoordinates(group.info().attributes))
    found.insert(std::move(name));
  for (const auto& [name, view] : variables) {
    if (IsDimensionCoordinate(name, view)) found.insert(name);
    for (std::string& listed : ListedCoordinates(view.info().attributes))
      found.insert(std::move(listed));
    found.insert(BoundsName(view));
  }
  found.erase("");
  return found;
}

std::string UnitsText(const View& view) { return ToText(view.info().attributes["units"]); }

std::optional<TimeUnits> FindTimeUnits(const View& view) {
  const DataType& dtype = view.dtype();
  const std::string units = UnitsText(view);
  const bool is_counted = (IsInteger(dtype) || IsReal(dtype)) && TimeUnits::AreIn(units);
  if (!is_counted && dtype.kind() != Kind::kDatetime) return std::nullopt;
  const absl::StatusOr<TimeUnits> found =
      is_counted ? TimeUnits::Parse(units, ToText(view.info().attributes["calendar"]))
                 : TimeUnits::Of(dtype);
  return found.ok() ? std::optional(*found) : std::nullopt;
}

std::optional<TimeUnits> FindDurationUnits(std::string_view units) {
  const std::optional<Wide> step = FindDurationStep(DataType::Of<int64_t>(), units);
  return step ? std::optional(TimeUnits{.step = *step}) : std::nullopt;
}

bool AreSameUnits(std::string_view a, std::string_view b) {
  return a == b || UsualUnits(a) == UsualUnits(b);
}

std::string UnitsDifference(std::string_view found, std::string_view wanted) {
  return absl::StrCat("has the units \"", found, "\", not \"", wanted, "\"");
}

bool IsLongitude(std::string_view name, const View& view) {
  const std::string units = UsualUnits(UnitsText(view));
  if (units == "degrees_east") return true;
  if (!units.empty() && units != "degrees") return false;
  const std::string lower = absl::AsciiStrToLower(name);
  return lower == "lon" || lower == "longitude" ||
         view.info().attributes["standard_name"] == "longitude";
}

std::string_view FindOtherPacking(const SourceInfo& a, const SourceInfo& b) {
  const Encoding ours = a.encoding().value_or(Encoding());
  const Encoding theirs = b.encoding().value_or(Encoding());
  return ours.is_encoded() || theirs.is_encoded() ? ours.FindDifference(theirs) : "";
}

absl::StatusOr<View> DecodeVariable(const View& view) {
  if (view.dtype() == DataType::Of<int64_t>() && FindTimeUnits(view) &&
      !view.info().encoding().value_or(Encoding()).is_packed())
    return view;
  if (IsInteger(view.dtype()) && view.info().attributes["dtype"] == "bool")
    return DecodeBooleans(view);
  return IsNumeric(view.dtype()) ? view.DecodeCf() : view;
}

absl::StatusOr<View> WithAttributes(const View& view, Attributes attributes) {
  IXFORM_ASSIGN_OR_RETURN(const View from_zero, view.Select(Ellipsis()));
  SourceInfo info = DeriveInfo(from_zero, "variable");
  info.attributes = std::move(attributes);
  return Relabel(from_zero, std::move(info));
}

absl::StatusOr<View> WithUnitsOf(const View& view, const Attributes& like) {
  Attributes attributes = view.info().attributes;
  bool is_changed = false;
  for (const char* name : {"units", "calendar"}) {
    const Json& wanted = like[name];
    if (attributes[name] == wanted) continue;
    is_changed = true;
    attributes.Erase(name);
    if (!wanted.is_null()) attributes.Set({name, wanted});
  }
  return is_changed ? WithAttributes(view, std::move(attributes)) : view;
}

absl::StatusOr<View> ViewOfValues(const Array& values, const View& like, Attributes attributes) {
  IXFORM_ASSIGN_OR_RETURN(const View from_zero, like.Select(Ellipsis()));
  IXFORM_ASSIGN_OR_RETURN(const View view, ConstantView(values));
  SourceInfo info = DeriveInfo(from_zero, "variable");
  if (info.dtype != values.dtype()) info.fill_value = nullptr;
  info.dtype = values.dtype();
  info.layout.reset();
  info.attributes = std::move(attributes);
  return Relabel(view, std::move(info));
}

absl::StatusOr<View> LoadVariable(const View& view) {
  IXFORM_ASSIGN_OR_RETURN(const Array values, view.Read());
  return ViewOfValues(values, view, view.info().attributes);
}

absl::StatusOr<View> SelectOuter(const View& view, std::vector<Term> terms) {
  const Names before = view.dimension_names();
  Names after;
  for (size_t d = 0; d < terms.size(); ++d) {
    if (!std::holds_alternative<Index>(terms[d].internal_value())) after.push_back(before[d]);
  }
  IXFORM_ASSIGN_OR_RETURN(View selected,
                          view.Select(Selection().Then(Selection::Mode::kOuter, std::move(terms))));
  if (selected.rank() != std::ssize(after))
    return InvalidArgument("a dimension takes an index, a slice, or one list of indices");
  if (selected.dimension_names() == after) return selected;
  // Names that repeat cannot be labels.
  Names labels = after;
  for (std::string& label : labels) {
    if (std::ranges::count(after, label) > 1) label.clear();
  }
  IXFORM_ASSIGN_OR_RETURN(selected, selected.Apply(Dims::All().Label(labels)));
  if (labels == after) return selected;
  SourceInfo info = DeriveInfo(selected, "variable");
  info.dimensions.clear();
  for (const std::string& name : after) info.dimensions.push_back({name});
  return Relabel(selected, std::move(info));
}

absl::StatusOr<View> SelectAlong(const View& view, int axis, Term term) {
  std::vector<Term> terms(view.rank(), Slice());
  terms[axis] = std::move(term);
  return SelectOuter(view, std::move(terms));
}

Term TermOfPositions(const std::vector<Index>& positions) {
  if (positions.empty()) return Slice(0, 0);
  const Index step = positions.size() == 1 ? 1 : positions[1] - positions[0];
  const auto is_uneven = [&](Index a, Index b) { return b - a != step; };
  if (step == 0 || std::ranges::adjacent_find(positions, is_uneven) != positions.end())
    return Indices(positions);
  const Index stop = positions.back() + step;
  return Slice(positions[0], stop < 0 ? std::nullopt : std::optional(stop), step);
}

}  // namespace ixform::internal
