// The public ways into the join.

#include "ixform/storage/dataset.h"

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/dataset/derived_group.h"
#include "ixform/storage/dataset/join.h"
#include "ixform/storage/groups.h"
#include "ixform/storage/open.h"
#include "ixform/storage/pattern.h"
#include "ixform/storage/store/location.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

using GroupOpener = absl::FunctionRef<absl::StatusOr<Group>(Index)>;

absl::StatusOr<std::vector<JoinMember>> OpenMembers(Index count, GroupOpener open, int at_once,
                                                    const JoinOptions& options) {
  std::vector<std::optional<JoinMember>> opened(count);
  IXFORM_RETURN_IF_ERROR(ParallelFor(count, at_once, [&](Index i) -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(Group group, open(i));
    IXFORM_ASSIGN_OR_RETURN(
        opened[i], JoinMember::Of(std::move(group), absl::StrCat("group ", i), options.dropped));
    return opened[i].value().LoadSteps(options.label);
  }));
  std::vector<JoinMember> members;
  members.reserve(count);
  for (std::optional<JoinMember>& member : opened) members.push_back(std::move(member).value());
  return members;
}

absl::StatusOr<Group> OpenOneDataset(const Group& group, const DatasetOptions& options) {
  if (options.drop_variables.empty()) return options.decode ? group.DecodeCf() : group;
  Derivation kept = DeriveFrom(options.decode ? group.DecodeCf() : group, "subset");
  IXFORM_RETURN_IF_ERROR(kept.variables.status());
  for (const std::string& name : options.drop_variables) std::erase(*kept.variables, name);
  return MakeDerivedGroup(std::move(kept));
}

absl::StatusOr<Group> OpenDatasetOf(Index count, GroupOpener open_file, int at_once,
                                    const DatasetOptions& options) {
  const auto open = [&](Index i) -> absl::StatusOr<Group> {
    IXFORM_ASSIGN_OR_RETURN(Group file, open_file(i));
    if (options.group.find_first_not_of('/') == std::string::npos) return file;
    return file.OpenGroup(options.group);
  };
  if (count == 0) return InvalidArgument("there are no files to join");
  if (options.concat_dim.empty()) {
    if (count > 1)
      return InvalidArgument("there are ", count, " files: say along which dimension to join them ",
                             "with concat_dim");
    IXFORM_ASSIGN_OR_RETURN(const Group group, open(0));
    return OpenOneDataset(group, options);
  }
  const JoinOptions join{options.concat_dim, options.drop_variables, options.sort, options.decode,
                         /*is_lazy=*/true};
  IXFORM_ASSIGN_OR_RETURN(auto members, OpenMembers(count, open, at_once, join));
  return JoinGroups(std::move(members), join);
}

// It concerns all arrays of such groups, so it is better said at once.
absl::Status CheckPackedAlike(const std::vector<Group>& groups, const std::string& label) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Variable> variables, OpenVariables(groups[0]));
  for (const auto& [name, first] : variables) {
    if (FindAxis(first, label) < 0 || FindTimeUnits(first)) continue;
    for (size_t i = 1; i < groups.size(); ++i) {
      const absl::StatusOr<View> other = groups[i].OpenArray(name);
      const std::string_view packing =
          other.ok() ? FindOtherPacking(first.info(), other->info()) : "";
      if (packing.empty()) continue;
      return InvalidArgument(name, ": its ", packing, " differs between groups 0 and ", i,
                             ": apply decode_cf to each group before joining them");
    }
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace internal

absl::StatusOr<Group> OpenDataset(const Location& location, const DatasetOptions& options,
                                  const Context& context) {
  return OpenDataset(std::vector{location.text()}, options, context);
}

absl::StatusOr<Group> OpenDataset(const std::vector<std::string>& locations,
                                  const DatasetOptions& options, const Context& context) {
  return internal::NoThrow([&]() -> absl::StatusOr<Group> {
    DatasetOptions how = options;
    std::vector<std::string> files;
    for (const std::string& location : locations) {
      how.sort |= IsPattern(location);
      IXFORM_ASSIGN_OR_RETURN(const auto matches, ExpandPattern(location, context));
      files.insert(files.end(), matches.begin(), matches.end());
    }
    const auto open = [&](Index i) { return OpenGroup(files[i], {.consolidated = true}, context); };
    const int at_once = internal::CountOpensAtOnce(files.empty() ? "" : files[0], context);
    return internal::OpenDatasetOf(std::ssize(files), open, at_once, how);
  });
}

absl::StatusOr<Group> OpenDataset(const std::vector<Group>& groups, const DatasetOptions& options) {
  return internal::NoThrow([&] {
    const auto open = [&](Index i) -> absl::StatusOr<Group> { return groups[i]; };
    const int at_once = groups.empty() ? 1 : internal::CountOpensAtOnce(groups[0]);
    return internal::OpenDatasetOf(std::ssize(groups), open, at_once, options);
  });
}

absl::StatusOr<Group> Concat(const std::vector<Group>& groups, const std::string& label) {
  if (groups.empty()) return internal::InvalidArgument("there are no groups to join");
  return internal::NoThrow([&]() -> absl::StatusOr<Group> {
    IXFORM_RETURN_IF_ERROR(internal::CheckPackedAlike(groups, label));
    const auto open = [&](Index i) -> absl::StatusOr<Group> { return groups[i]; };
    const int at_once = internal::CountOpensAtOnce(groups[0]);
    IXFORM_ASSIGN_OR_RETURN(auto members,
                            internal::OpenMembers(std::ssize(groups), open, at_once, {label}));
    return internal::JoinGroups(std::move(members), {label});
  });
}

absl::StatusOr<std::vector<CoordinateRange>> ListCoordinateRanges(const Group& group) {
  return internal::NoThrow([&]() -> absl::StatusOr<std::vector<CoordinateRange>> {
    IXFORM_ASSIGN_OR_RETURN(const auto variables, internal::OpenVariables(group));
    std::vector<CoordinateRange> ranges;
    for (const auto& [name, view] : variables) {
      if (!internal::IsDimensionCoordinate(name, view) || view.domain().empty()) continue;
      IXFORM_ASSIGN_OR_RETURN(const View ends, internal::SelectAlong(view, 0, Indices({0, -1})));
      const absl::StatusOr<internal::Coordinate> values = internal::Coordinate::Read(name, ends);
      if (absl::IsInvalidArgument(values.status())) continue;
      IXFORM_RETURN_IF_ERROR(values.status());
      ranges.push_back({name, values->Format(0), values->Format(1)});
    }
    return ranges;
  });
}

}  // namespace ixform
