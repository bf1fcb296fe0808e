// Group::Isel and Group::Sel, for lists that have dimensions of their own, as xarray's arrays do.

#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "ixform/storage/node.h"

namespace ixform::internal {

// By the name of a term, the label of its list, which the selected dimension takes. Dimensions that
// then have one label become one: they select points.
using LabelsOfLists = std::map<std::string, std::string>;

absl::StatusOr<Group> SelectByPosition(const Group& group,
                                       const std::vector<std::pair<std::string, Term>>& terms,
                                       const LabelsOfLists& labels);
absl::StatusOr<Group> SelectByCoordinate(const Group& group,
                                         const std::vector<CoordinateTerm>& terms, Match match,
                                         const LabelsOfLists& labels);

// What the numbers of `view` stand for, as values to look up in the group's coordinate `name`.
absl::StatusOr<std::vector<CoordinateValue>> ReadWantedValues(const Group& group,
                                                              const std::string& name,
                                                              const View& view);

}  // namespace ixform::internal
