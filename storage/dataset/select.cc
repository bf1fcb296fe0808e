// Group::Isel and Group::Sel.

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
  Index size;  // Of the dimension that the term was made for.
};
using Picks = std::map<std::string, Pick>;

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
  return SelectOuter(view, std::move(terms));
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

absl::StatusOr<Group> ApplyPicks(const Group& group, const Picks& picks) {
  Derivation picked = PickFromGroup(group, picks);
  // A coordinate that loses its dimension is one only if it is listed.
  Names listed = ListedCoordinates(group.info().attributes);
  for (const auto& [label, pick] : picks) {
    IXFORM_ASSIGN_OR_RETURN(const View trial, Full({pick.size}, 0, DataType()));
    IXFORM_ASSIGN_OR_RETURN(const View labelled, trial.Apply(Dims(0).Label({label})));
    IXFORM_ASSIGN_OR_RETURN(const View left, SelectOuter(labelled, {pick.term}));
    if (left.rank() == 0 && std::ranges::count(listed, label) == 0 && group.OpenArray(label).ok())
      listed.push_back(label);
  }
  if (!listed.empty()) picked.info.attributes.Set({"coordinates", absl::StrJoin(listed, " ")});
  return MakeDerivedGroup(std::move(picked));
}

absl::Status AddPick(Picks& picks, const std::string& label, Pick pick) {
  if (picks.emplace(label, std::move(pick)).second) return absl::OkStatus();
  return InvalidArgument("the dimension \"", label, "\" is selected from twice");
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

absl::StatusOr<View> OpenCoordinate(const Group& group, const std::string& name) {
  absl::StatusOr<View> view = group.OpenArray(name);
  if (absl::IsNotFound(view.status())) {
    IXFORM_RETURN_IF_ERROR(MeasureDimension(group, name).status());
    return InvalidArgument("the dimension \"", name, "\" has no coordinate: select with isel");
  }
  if (!view.ok() || view->rank() == 1 || (view->rank() == 2 && IsCharacters(*view))) return view;
  return InvalidArgument("\"", name, "\" has ", view->rank(), " dimensions, but sel needs one");
}

}  // namespace
}  // namespace internal

absl::StatusOr<Group> Group::Isel(const std::vector<std::pair<std::string, Term>>& terms) const {
  return internal::NoThrow([&]() -> absl::StatusOr<Group> {
    internal::Picks picks;
    for (const auto& [label, term] : terms) {
      IXFORM_ASSIGN_OR_RETURN(const Index size, internal::MeasureDimension(*this, label));
      IXFORM_RETURN_IF_ERROR(internal::AddPick(picks, label, {term, size}));
    }
    return internal::ApplyPicks(*this, picks);
  });
}

absl::StatusOr<Group> Group::Sel(const std::vector<CoordinateTerm>& terms, Match match) const {
  return internal::NoThrow([&]() -> absl::StatusOr<Group> {
    internal::Picks picks;
    for (const CoordinateTerm& term : terms) {
      IXFORM_ASSIGN_OR_RETURN(const View view, internal::OpenCoordinate(*this, term.name));
      IXFORM_ASSIGN_OR_RETURN(const auto coordinate, internal::Coordinate::Read(term.name, view));
      IXFORM_ASSIGN_OR_RETURN(Term found, internal::At(internal::LookUp(coordinate, term, match),
                                                       "the coordinate \"", term.name, "\""));
      const std::string label = view.dimension_names()[0];
      if (label.empty())
        return internal::InvalidArgument("the dimension of \"", term.name, "\" has no label");
      IXFORM_RETURN_IF_ERROR(internal::AddPick(picks, label, {found, coordinate.size()}));
    }
    return internal::ApplyPicks(*this, picks);
  });
}

}  // namespace ixform
