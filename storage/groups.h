// Groups whose arrays are computed or joined views. They are read-only, and have no location.
//
//   absl::StatusOr<Group> year = Concat({DecodeCf(january), DecodeCf(february)}, "time");

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/node.h"

namespace ixform {

// View::DecodeCf of each array, at any depth, when it is opened.
Group DecodeCf(const Group& group);

// Joins each array that has a dimension of this label. The other arrays, and the attributes, are
// the first group's. It reads the metadata of all, and refuses arrays that are packed differently.
absl::StatusOr<Group> Concat(const std::vector<Group>& groups, const std::string& label);

namespace internal {

// The member of such a group, from the arrays of one name.
absl::StatusOr<View> JoinMembers(const std::vector<View>& arrays, const std::string& label);

}  // namespace internal
}  // namespace ixform
