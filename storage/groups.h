// Groups that are made of views or of other groups. They are read-only, and have no location.
//
//   absl::StatusOr<Group> year = Concat({DecodeCf(january), DecodeCf(february)}, "time");

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/node.h"

namespace ixform {

struct NamedArray {
  std::string name;
  View view;
  std::optional<Attributes> attributes = std::nullopt;  // In place of the view's own.
};

// A group of these arrays, as in MakeGroup({{"time", time}, {"rain", rain}}).
absl::StatusOr<Group> MakeGroup(const std::vector<NamedArray>& arrays,
                                const Attributes& attributes = {});

// The function form of Group::DecodeCf.
inline Group DecodeCf(const Group& group) { return group.DecodeCf(); }

// The join of OpenDataset, in the order given, along a dimension that the groups have. It does not
// decode, so it refuses arrays that are packed differently. An array is opened in all the groups at
// once, and has the attributes on which all agree.
absl::StatusOr<Group> Concat(const std::vector<Group>& groups, const std::string& label);

}  // namespace ixform
