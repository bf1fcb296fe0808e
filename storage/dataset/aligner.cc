#include "ixform/storage/dataset/aligner.h"

#include <algorithm>

#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

std::string ListLabels(const Names& names) {
  return absl::StrCat("(", absl::StrJoin(names, ", "), ")");
}

// The width of text is no dimension of the dataset: each file has its own, under any name.
bool IsWidthOfText(const View& view, int axis, const std::string& label) {
  return IsCharacters(view) && axis == view.rank() - 1 && view.dimension_names().back() != label;
}

}  // namespace

absl::StatusOr<View> Repeated(const View& view, int axis, const std::string& label, Index length) {
  IXFORM_ASSIGN_OR_RETURN(const View from_zero, view.Select(Ellipsis()));
  const auto old = from_zero.domain().dimensions();
  RankVector<Dimension> dimensions(old.begin(), old.end());
  dimensions.insert(dimensions.begin() + axis,
                    {.interval = IndexInterval(Unchecked(), 0, length), .label = label});
  RankVector<OutputMap> maps;
  for (int d = 0; d < view.rank(); ++d) maps.push_back(OutputMap::Strided(d < axis ? d : d + 1));
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain domain, IndexDomain::Create(std::move(dimensions)));
  IXFORM_ASSIGN_OR_RETURN(const IndexTransform repeat, IndexTransform::Create(domain, maps));
  return from_zero.Apply(repeat);
}

Aligner::Aligner(std::vector<JoinMember> members, Options options)
    : members_(std::move(members)),
      options_(std::move(options)),
      reorderings_(members_.size()),
      has_model_values_(members_.size()) {
  for (size_t i = 0; i < members_.size(); ++i) {
    for (const std::string& name : members_[i].variables) {
      if (first_with_.try_emplace(name, i).second) variables_.push_back(name);
    }
  }
}

const JoinMember& Aligner::OwnerOfModel(const std::string& name) const {
  return members_[first_with_.at(name)];
}

absl::Status Aligner::Mismatch(size_t member, const std::string& name,
                               std::string_view difference) const {
  return InvalidArgument(members_[member].name, ": '", name, "' ", difference, " as in ",
                         OwnerOfModel(name).name);
}

absl::StatusOr<View> Aligner::Model(const std::string& name) const {
  const auto open = [&]() -> absl::StatusOr<View> {
    const std::string& label = options_.label;
    const JoinMember& owner = OwnerOfModel(name);
    IXFORM_ASSIGN_OR_RETURN(View view, owner.OpenArray(name, label));
    if (std::ranges::count(view.dimension_names(), label) > 1)
      return InvalidArgument("'", name, "' has \"", label, "\" twice, so it cannot grow along it");
    if (!options_.stacks || FindAxis(view, label) >= 0) return view;
    IXFORM_ASSIGN_OR_RETURN(const bool is_coordinate, IsCoordinate(name));
    if (is_coordinate && name != label && !owner.loaded.contains(name)) return view;
    return Repeated(view, 0, label, 1);
  };
  IXFORM_ASSIGN_OR_RETURN(const View* model, models_.Get(name, open));
  return *model;
}

absl::StatusOr<bool> Aligner::IsCoordinate(const std::string& name) const {
  const auto find = [&]() -> absl::StatusOr<std::set<std::string>> {
    IXFORM_ASSIGN_OR_RETURN(const auto variables, OpenVariables(members_[0].group));
    return FindCoordinates(members_[0].group, variables);
  };
  IXFORM_ASSIGN_OR_RETURN(const auto* names, coordinate_names_.Get("", find));
  return names->contains(name);
}

absl::StatusOr<View> Aligner::MatchDimensions(size_t member, const std::string& name, View view,
                                              const View& model) const {
  const std::string& label = options_.label;
  const int axis = FindAxis(model, label);
  if (axis >= 0 && FindAxis(view, label) < 0 && view.rank() + 1 == model.rank()) {
    IXFORM_ASSIGN_OR_RETURN(view, Repeated(view, axis, label, 1));
  }
  const Names wanted = model.dimension_names();
  const Names found = view.dimension_names();
  if (found == wanted) return view;
  bool fits = found.size() == wanted.size();
  for (int d = 0; fits && d < view.rank(); ++d) {
    fits = found[d] == wanted[d] || found[d].empty() || wanted[d].empty() ||
           IsWidthOfText(view, d, label);
  }
  if (fits) {
    Names labels;
    for (int d = 0; d < view.rank(); ++d)
      labels.push_back((IsWidthOfText(view, d, label) ? view : model).domain()[d].label);
    return view.Apply(Dims::All().Label(labels));
  }
  if (std::ranges::is_permutation(found, wanted)) {
    absl::StatusOr<View> transposed = view.Transpose({wanted.begin(), wanted.end()});
    if (transposed.ok()) return transposed;
  }
  return Mismatch(
      member, name,
      absl::StrCat("has the dimensions ", ListLabels(found), ", not ", ListLabels(wanted)));
}

absl::StatusOr<Aligner::Reordering> Aligner::FindReordering(size_t member,
                                                            const std::string& dimension) const {
  const auto first = first_with_.find(dimension);
  if (dimension == options_.label) return Reordering();
  if (first == first_with_.end())
    return options_.parent ? options_.parent->FindReordering(member, dimension) : Reordering();
  const JoinMember& ours = members_[member];
  if (first->second == member || (options_.may_omit_coordinates && !ours.Has(dimension)))
    return Reordering();
  const auto compare = [&]() -> absl::StatusOr<Reordering> {
    IXFORM_ASSIGN_OR_RETURN(const View model, Model(dimension));
    if (!IsDimensionCoordinate(dimension, model)) return Reordering();
    const std::string& owner = OwnerOfModel(dimension).name;
    if (!ours.Has(dimension))
      return InvalidArgument(ours.name, " has no coordinate '", dimension, "', but ", owner,
                             " has");
    IXFORM_ASSIGN_OR_RETURN(const View view, ours.OpenArray(dimension, options_.label));
    const auto read_model = [&] { return Coordinate::Read(dimension, model); };
    IXFORM_ASSIGN_OR_RETURN(const Coordinate* wanted, axes_.Get(dimension, read_model));
    IXFORM_ASSIGN_OR_RETURN(Coordinate found, Coordinate::Read(dimension, view));
    found.CountDurationsIn(wanted->units);
    IXFORM_RETURN_IF_ERROR(
        At(CheckComparable(*wanted, owner, found), ours.name, ": '", dimension, "'"));
    absl::StatusOr<std::optional<Term>> term = FindAlignment(*wanted, found);
    if (!term.ok()) return Mismatch(member, dimension, term.status().message());
    return Reordering{*std::move(term), found.size()};
  };
  IXFORM_ASSIGN_OR_RETURN(const Reordering* found, reorderings_[member].Get(dimension, compare));
  return *found;
}

absl::StatusOr<View> Aligner::Arrange(size_t member, const std::string& name) const {
  const JoinMember& ours = members_[member];
  if (!ours.Has(name)) {
    return InvalidArgument(ours.name, " has no variable '", name, "', but ",
                           OwnerOfModel(name).name, " has");
  }
  IXFORM_ASSIGN_OR_RETURN(const View model, Model(name));
  View view = model;
  if (member != first_with_.at(name)) {
    IXFORM_ASSIGN_OR_RETURN(view, ours.OpenArray(name, options_.label));
    IXFORM_ASSIGN_OR_RETURN(view, MatchDimensions(member, name, view, model));
  }
  const Names names = model.dimension_names();
  RankVector<Index> shape = model.shape();
  for (int d = 0; d < view.rank(); ++d) {
    if (names[d] == options_.label || IsWidthOfText(view, d, options_.label))
      shape[d] = view.shape()[d];
  }
  if (shape != view.shape())
    return Mismatch(member, name,
                    absl::StrCat("has shape ", Tuple(view.shape()), ", not ", Tuple(shape)));
  for (int d = 0; d < view.rank(); ++d) {
    IXFORM_ASSIGN_OR_RETURN(const Reordering reordering, FindReordering(member, names[d]));
    if (!reordering.term) continue;
    if (reordering.size != shape[d]) {
      return InvalidArgument(ours.name, ": '", name, "' has the length ", shape[d], " along \"",
                             names[d], "\", whose coordinate has ", reordering.size);
    }
    IXFORM_ASSIGN_OR_RETURN(view, SelectAlong(view, d, *reordering.term));
  }
  return view;
}

absl::StatusOr<View> Aligner::Align(size_t member, const std::string& name) const {
  IXFORM_ASSIGN_OR_RETURN(View view, Arrange(member, name));
  if (name == options_.label || members_[member].loaded.contains(name)) return view;
  IXFORM_ASSIGN_OR_RETURN(const View model, Model(name));
  Names coordinates = ListedCoordinates(members_[0].group.info().attributes);
  std::ranges::move(ListedCoordinates(model.info().attributes), std::back_inserter(coordinates));
  for (const std::string& listed : coordinates) {
    const bool is_omitted = options_.may_omit_coordinates && !members_[member].Has(listed);
    if (!first_with_.contains(listed) || is_omitted) continue;
    IXFORM_ASSIGN_OR_RETURN(const View coordinate, Model(listed));
    if (FindAxis(coordinate, options_.label) >= 0) continue;
    IXFORM_ASSIGN_OR_RETURN(const bool varies, Varies(listed));
    if (!varies) IXFORM_RETURN_IF_ERROR(CheckSame(member, listed));
  }
  return view;
}

absl::StatusOr<bool> Aligner::HasModelValues(size_t member, const std::string& name) const {
  if (member == first_with_.at(name)) return true;
  const auto compare = [&]() -> absl::StatusOr<bool> {
    IXFORM_ASSIGN_OR_RETURN(const View view, Arrange(member, name));
    IXFORM_ASSIGN_OR_RETURN(const View model, Arrange(first_with_.at(name), name));
    // Arrange has compared it already, and knows that longitudes go round.
    if (IsDimensionCoordinate(name, model)) return true;
    const bool are_dates = FindTimeUnits(view) && FindTimeUnits(model);
    const bool are_durations =
        FindDurationUnits(UnitsText(view)) && FindDurationUnits(UnitsText(model));
    if (!are_dates && !are_durations && !UnitsText(view).empty() && !UnitsText(model).empty() &&
        !AreSameUnits(UnitsText(view), UnitsText(model)))
      return Mismatch(member, name, UnitsDifference(UnitsText(view), UnitsText(model)));
    IXFORM_ASSIGN_OR_RETURN(const bool are_same, HaveSameValues(model, view));
    if (are_same) return true;
    IXFORM_ASSIGN_OR_RETURN(const bool is_coordinate, IsCoordinate(name));
    if (!is_coordinate) return false;
    IXFORM_ASSIGN_OR_RETURN(const bool are_near, HaveSameCoordinates(model, view));
    if (are_near || view.rank() != 2 || view.shape()[1] != 2) return are_near;
    // The two edges of each cell change places when its axis is reversed.
    IXFORM_ASSIGN_OR_RETURN(const Reordering rows,
                            FindReordering(member, model.dimension_names()[0]));
    if (!rows.term) return false;
    IXFORM_ASSIGN_OR_RETURN(const View swapped, SelectAlong(view, 1, Slice({}, {}, -1)));
    return HaveSameCoordinates(model, swapped);
  };
  IXFORM_ASSIGN_OR_RETURN(const bool* are_same, has_model_values_[member].Get(name, compare));
  return *are_same;
}

absl::Status Aligner::CheckSame(size_t member, const std::string& name) const {
  IXFORM_ASSIGN_OR_RETURN(const bool are_same, HasModelValues(member, name));
  if (are_same) return absl::OkStatus();
  return InvalidArgument("'", name, "' has no dimension \"", options_.label, "\", and its values ",
                         "differ between ", OwnerOfModel(name).name, " and ",
                         members_[member].name);
}

absl::StatusOr<bool> Aligner::Varies(const std::string& name) const {
  const auto find = [&]() -> absl::StatusOr<bool> {
    for (const size_t sample : options_.samples) {
      absl::StatusOr<bool> are_same = HasModelValues(sample, name);
      if (!are_same.ok() && !IsLasting(are_same.status())) return are_same;
      if (are_same.value_or(true)) continue;
      IXFORM_ASSIGN_OR_RETURN(const View model, Model(name));
      IXFORM_ASSIGN_OR_RETURN(const bool is_coordinate, IsCoordinate(name));
      return model.rank() == 0 || !is_coordinate;
    }
    return false;
  };
  IXFORM_ASSIGN_OR_RETURN(const bool* varies, varies_.Get(name, find));
  return *varies;
}

}  // namespace ixform::internal
