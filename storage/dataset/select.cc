#include "ixform/storage/dataset/select.h"

#include <algorithm>
#include <map>

#include "ixform/storage/dataset/derived_group.h"
#include "ixform/storage/dataset/lookup.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

struct Pick {
  Term term;
  Index size;             // Of the dimension that the term was made for.
  std::string new_label;  // Empty if the dimension keeps its own.
};
using Picks = std::map<std::string, Pick>;

absl::Status UnequalLengths(const std::string& label, Index one, Index other) {
  return InvalidArgument("the selection gives the dimension \"", label, "\" both the size ", one,
                         " and the size ", other);
}

// Gives the dimensions their new labels. Those that share one become their diagonal.
absl::StatusOr<View> TakeNewLabels(const View& view, const Picks& picks) {
  Names labels = view.dimension_names();
  std::set<std::string> fresh;
  for (std::string& label : labels) {
    const auto pick = picks.find(label);
    if (pick == picks.end() || pick->second.new_label.empty()) continue;
    label = pick->second.new_label;
    fresh.insert(label);
  }
  if (fresh.empty()) return view;
  RankVector<Dimension> dimensions;
  RankVector<OutputMap> maps;
  for (int d = 0; d < view.rank(); ++d) {
    Dimension dimension = view.domain()[d];
    auto same = dimensions.end();
    if (fresh.contains(labels[d])) {
      dimension.label = labels[d];
      same = std::ranges::find(dimensions, labels[d], &Dimension::label);
    }
    maps.push_back(OutputMap::Strided(static_cast<int>(same - dimensions.begin())));
    if (same == dimensions.end()) {
      dimensions.push_back(std::move(dimension));
    } else if (same->interval.size() != dimension.interval.size()) {
      return UnequalLengths(labels[d], same->interval.size(), dimension.interval.size());
    }
  }
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain domain, IndexDomain::Create(std::move(dimensions)));
  IXFORM_ASSIGN_OR_RETURN(const IndexTransform diagonal, IndexTransform::Create(domain, maps));
  return view.Apply(diagonal);
}

absl::StatusOr<View> PickFromArray(const View& view, const Picks& picks) {
  std::vector<Term> terms(view.rank(), Slice());
  const Names names = view.dimension_names();
  for (int d = 0; d < view.rank(); ++d) {
    const auto pick = picks.find(names[d]);
    if (pick == picks.end()) continue;
    if (view.shape()[d] != pick->second.size) {
      return InvalidArgument("its dimension \"", names[d], "\" has size ", view.shape()[d],
                             ", but the dataset's has ", pick->second.size);
    }
    terms[d] = pick->second.term;
  }
  IXFORM_ASSIGN_OR_RETURN(const View picked, SelectOuter(view, std::move(terms)));
  return TakeNewLabels(picked, picks);
}

Derivation PickFromGroup(const Group& group, const Picks& picks) {
  const auto pick_below = [picks](const Group& below) -> absl::StatusOr<Group> {
    for (const auto& [label, pick] : picks) {
      if (!below.OpenArray(label).ok()) continue;
      return InvalidArgument("it has a coordinate \"", label, "\" of its own: select from it");
    }
    return MakeDerivedGroup(PickFromGroup(below, picks));
  };
  Derivation picked = DeriveFrom(group, "isel");
  picked.open = MapMembers(
      group, [picks](const View& view) { return PickFromArray(view, picks); }, pick_below);
  return picked;
}

absl::StatusOr<Index> MeasureDimension(const Group& group, const std::string& label) {
  const absl::StatusOr<View> coordinate = group.OpenArray(label);
  if (coordinate.ok() && IsDimensionCoordinate(label, *coordinate)) return coordinate->shape()[0];
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Variable> variables, OpenVariables(group));
  for (const auto& [name, view] : variables) {
    if (const int axis = FindAxis(view, label); axis >= 0) return view.shape()[axis];
  }
  return CheckLabel(variables, label);
}

// The size of the dimension afterwards, or none if it goes.
absl::StatusOr<std::optional<Index>> MeasurePick(const std::string& label, const Pick& pick) {
  IXFORM_ASSIGN_OR_RETURN(const View trial, Full({pick.size}, 0, DataType()));
  IXFORM_ASSIGN_OR_RETURN(const View labelled, trial.Apply(Dims(0).Label({label})));
  IXFORM_ASSIGN_OR_RETURN(const View left, SelectOuter(labelled, {pick.term}));
  return left.rank() == 0 ? std::nullopt : std::optional(left.shape()[0]);
}

absl::StatusOr<Group> ApplyPicks(const Group& group, const Picks& picks) {
  Derivation picked = PickFromGroup(group, picks);
  Names listed = ListedCoordinates(group.info().attributes);
  std::map<std::string, Index> sizes;
  for (const auto& [label, pick] : picks) {
    IXFORM_ASSIGN_OR_RETURN(const std::optional<Index> size, MeasurePick(label, pick));
    // A coordinate that loses its dimension is one only if it is listed.
    const bool is_relabelled = !pick.new_label.empty();
    if ((!size || is_relabelled) && std::ranges::count(listed, label) == 0 &&
        group.OpenArray(label).ok())
      listed.push_back(label);
    if (!size) continue;
    const std::string& after = is_relabelled ? pick.new_label : label;
    if (!picks.contains(after) && !sizes.contains(after)) {
      const absl::StatusOr<Index> present = MeasureDimension(group, after);
      if (!present.ok() && !IsLasting(present.status())) return present.status();
      if (present.ok()) sizes.emplace(after, *present);
    }
    if (const Index known = sizes.emplace(after, *size).first->second; known != *size)
      return UnequalLengths(after, known, *size);
  }
  if (!listed.empty()) picked.info.attributes.Set({"coordinates", absl::StrJoin(listed, " ")});
  return MakeDerivedGroup(std::move(picked));
}

absl::Status AddPick(Picks& picks, const std::string& label, Pick pick) {
  if (picks.emplace(label, std::move(pick)).second) return absl::OkStatus();
  return InvalidArgument("the dimension \"", label, "\" is selected from twice");
}

std::string FindNewLabel(const LabelsOfLists& labels, const std::string& name,
                         const std::string& old_label) {
  const auto found = labels.find(name);
  return found == labels.end() || found->second == old_label ? "" : found->second;
}

absl::StatusOr<View> OpenCoordinate(const Group& group, const std::string& name) {
  absl::StatusOr<View> view = group.OpenArray(name);
  if (absl::IsNotFound(view.status())) {
    IXFORM_RETURN_IF_ERROR(MeasureDimension(group, name).status());
    return InvalidArgument("the dimension \"", name, "\" has no coordinate: select with isel");
  }
  if (!view.ok() || view->rank() == 1 || (view->rank() == 2 && IsCharacters(*view))) return view;
  return InvalidArgument("\"", name, "\" has ", view->rank(), " dimensions, but sel needs one");
}

// Points would no longer pair up if a value stood for several positions.
absl::Status CheckOneEach(const CoordinateTerm& term, const std::string& label, const Pick& pick) {
  const auto* list = std::get_if<OneOf>(&term.wanted);
  if (list == nullptr || pick.new_label.empty()) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const std::optional<Index> size, MeasurePick(label, pick));
  if (size == std::ssize(list->values)) return absl::OkStatus();
  return InvalidArgument("a value along \"", pick.new_label, "\" stands for several of \"",
                         term.name, "\"");
}

CoordinateValue ValueAt(const Coordinate& values, Index position) {
  if (const auto* texts = std::get_if<std::vector<std::string>>(&values.keys))
    return (*texts)[position];
  if (const auto* numbers = std::get_if<std::vector<Real>>(&values.keys)) {
    const Real number = (*numbers)[position];
    if (std::abs(number) < 0x1p63L && number == std::floor(number))
      return static_cast<int64_t>(number);
    return static_cast<double>(number);
  }
  // A date without a fraction would stand for a whole second.
  std::string date = values.Format(position);
  if (date == "NaT") return date;
  if (date.find('.') == std::string::npos) date += '.';
  date.resize(std::max(date.size(), date.find('.') + 7), '0');
  return date;
}

}  // namespace

absl::StatusOr<Group> SelectByPosition(const Group& group,
                                       const std::vector<std::pair<std::string, Term>>& terms,
                                       const LabelsOfLists& labels) {
  return NoThrow([&]() -> absl::StatusOr<Group> {
    Picks picks;
    for (const auto& [label, term] : terms) {
      IXFORM_ASSIGN_OR_RETURN(const Index size, MeasureDimension(group, label));
      IXFORM_RETURN_IF_ERROR(
          AddPick(picks, label, {term, size, FindNewLabel(labels, label, label)}));
    }
    return ApplyPicks(group, picks);
  });
}

absl::StatusOr<Group> SelectByCoordinate(const Group& group,
                                         const std::vector<CoordinateTerm>& terms, Match match,
                                         const LabelsOfLists& labels) {
  return NoThrow([&]() -> absl::StatusOr<Group> {
    Picks picks;
    for (const CoordinateTerm& term : terms) {
      IXFORM_ASSIGN_OR_RETURN(const View view, OpenCoordinate(group, term.name));
      IXFORM_ASSIGN_OR_RETURN(const auto coordinate, Coordinate::Read(term.name, view));
      IXFORM_ASSIGN_OR_RETURN(
          Term found, At(LookUp(coordinate, term, match), "the coordinate \"", term.name, "\""));
      const std::string label = view.dimension_names()[0];
      if (label.empty())
        return InvalidArgument("the dimension of \"", term.name, "\" has no label");
      Pick pick{std::move(found), coordinate.size(), FindNewLabel(labels, term.name, label)};
      IXFORM_RETURN_IF_ERROR(CheckOneEach(term, label, pick));
      IXFORM_RETURN_IF_ERROR(AddPick(picks, label, std::move(pick)));
    }
    return ApplyPicks(group, picks);
  });
}

absl::StatusOr<std::vector<CoordinateValue>> ReadWantedValues(const Group& group,
                                                              const std::string& name,
                                                              const View& view) {
  return NoThrow([&]() -> absl::StatusOr<std::vector<CoordinateValue>> {
    IXFORM_ASSIGN_OR_RETURN(const View coordinate, OpenCoordinate(group, name));
    IXFORM_ASSIGN_OR_RETURN(Coordinate given, Coordinate::Read(name, view));
    given.CountDurationsIn(UnitsText(coordinate));
    std::vector<CoordinateValue> values;
    values.reserve(given.size());
    for (Index i = 0; i < given.size(); ++i) values.push_back(ValueAt(given, i));
    return values;
  });
}

}  // namespace internal

absl::StatusOr<Group> Group::Isel(const std::vector<std::pair<std::string, Term>>& terms) const {
  return internal::SelectByPosition(*this, terms, {});
}

absl::StatusOr<Group> Group::Sel(const std::vector<CoordinateTerm>& terms, Match match) const {
  return internal::SelectByCoordinate(*this, terms, match, {});
}

}  // namespace ixform
