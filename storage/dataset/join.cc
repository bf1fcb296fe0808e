#include "ixform/storage/dataset/join.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/dataset/aligner.h"
#include "ixform/storage/dataset/derived_group.h"
#include "ixform/storage/dataset/joined_array.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/store/location.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr size_t kMostSamples = 8;

// From the first to the last, since an archive tends to change its conventions once.
std::vector<size_t> ChooseSamples(size_t count, bool is_lazy) {
  const size_t taken = is_lazy ? std::min(count, kMostSamples) : count;
  std::vector<size_t> samples = {0};
  for (size_t i = 1; i < taken; ++i) samples.push_back(i * (count - 1) / (taken - 1));
  return samples;
}

// The length of the first array that has the label. `likely` is tried first, and is updated.
absl::StatusOr<std::optional<Index>> MeasureMember(const JoinMember& member,
                                                   const std::string& label, std::string& likely) {
  Names names = member.variables;
  std::ranges::stable_partition(names, [&](const std::string& name) { return name == likely; });
  for (const std::string& name : names) {
    const absl::StatusOr<View> view = member.OpenArray(name, label);
    if (!view.ok() && !IsLasting(view.status())) return view.status();
    const int axis = view.ok() ? FindAxis(*view, label) : -1;
    if (axis < 0) continue;
    likely = name;
    return view->shape()[axis];
  }
  return std::nullopt;
}

absl::StatusOr<bool> HasLabelBelow(const Group& group, const std::string& label, int depth) {
  IXFORM_RETURN_IF_ERROR(CheckDepth(depth));
  IXFORM_ASSIGN_OR_RETURN(const Names names, group.ListVariables());
  for (const std::string& name : names) {
    const absl::StatusOr<Node> node = group.Open(name);
    if (!node.ok()) continue;
    if (const View* view = std::get_if<View>(&node->value)) {
      if (FindAxis(*view, label) >= 0) return true;
      continue;
    }
    IXFORM_ASSIGN_OR_RETURN(const bool has_label,
                            HasLabelBelow(std::get<Group>(node->value), label, depth + 1));
    if (has_label) return true;
  }
  return false;
}

// For a first member in which no array has the label.
absl::StatusOr<bool> DecideToStack(const JoinMember& first, const JoinOptions& options) {
  const std::string& label = options.label;
  IXFORM_ASSIGN_OR_RETURN(const bool is_below, HasLabelBelow(first.group, label, 0));
  if (is_below) return false;
  if (first.steps) return true;
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Variable> variables, OpenVariables(first.group));
  if (!options.is_lazy) return CheckLabel(variables, label);
  for (const auto& [name, view] : variables) {
    for (const std::string& known : view.rank() == 0 ? Names{name} : view.dimension_names()) {
      if (known == label || !absl::EqualsIgnoreCase(known, label)) continue;
      return InvalidArgument(first.name, " has no dimension \"", label, "\", but it has \"", known,
                             "\"");
    }
  }
  return true;
}

// Sets the members' lengths, and says whether the first has the dimension.
absl::StatusOr<bool> MeasureMembers(std::vector<JoinMember>& members, const std::string& label) {
  if (members[0].steps) {
    for (JoinMember& member : members) member.length = member.steps.value().size();
    return FindAxis(members[0].loaded.at(label), label) >= 0;
  }
  std::string likely;
  IXFORM_ASSIGN_OR_RETURN(const auto first, MeasureMember(members[0], label, likely));
  if (!first) return false;
  const auto measure = [&](Index i) -> absl::Status {
    std::string own = likely;
    IXFORM_ASSIGN_OR_RETURN(const auto length, MeasureMember(members[i], label, own));
    if (!length) {
      return InvalidArgument(members[i].name, " has no dimension \"", label, "\", but ",
                             members[0].name, " has");
    }
    members[i].length = *length;
    return absl::OkStatus();
  };
  IXFORM_RETURN_IF_ERROR(
      ParallelFor(std::ssize(members), CountOpensAtOnce(members[0].group), measure));
  return true;
}

absl::StatusOr<Group> JoinLevel(std::vector<JoinMember> members, const JoinOptions& options,
                                const std::shared_ptr<const Aligner>& parent);

absl::StatusOr<Group> JoinBelow(const std::shared_ptr<const Aligner>& parent,
                                const std::string& name, const JoinOptions& options) {
  std::vector<JoinMember> members;
  for (const JoinMember& above : parent->members()) {
    if (!above.Has(name)) {
      return InvalidArgument(above.name, " has no group '", name, "', but ",
                             parent->OwnerOfModel(name).name, " has");
    }
    IXFORM_ASSIGN_OR_RETURN(Group group, At(above.group.OpenGroup(name), above.name));
    IXFORM_ASSIGN_OR_RETURN(
        JoinMember member,
        JoinMember::Of(std::move(group), absl::StrCat(above.name, "/", name), options.dropped));
    IXFORM_RETURN_IF_ERROR(member.LoadSteps(options.label));
    member.length = above.length;
    members.push_back(std::move(member));
  }
  IXFORM_RETURN_IF_ERROR(OrderMembers(members, options.label, /*sorts=*/false));
  return JoinLevel(std::move(members), options, parent);
}

absl::StatusOr<Group> JoinLevel(std::vector<JoinMember> members, const JoinOptions& options,
                                const std::shared_ptr<const Aligner>& parent) {
  Aligner::Options aligning{.label = options.label,
                            .stacks = parent && parent->options().stacks,
                            .samples = ChooseSamples(members.size(), options.is_lazy),
                            .parent = parent};
  const auto has_length = [](const JoinMember& member) { return member.length > 0; };
  // A group below shares the dimension of the one above, unless it has a coordinate of its own.
  if (members[0].steps || std::ranges::none_of(members, has_length)) {
    IXFORM_ASSIGN_OR_RETURN(const bool has_label, MeasureMembers(members, options.label));
    if (!has_label && !parent) {
      IXFORM_ASSIGN_OR_RETURN(aligning.stacks, DecideToStack(members[0], options));
    }
    if (aligning.stacks && !members[0].steps) {
      for (JoinMember& member : members) member.length = 1;
    }
  }
  if (std::ranges::none_of(members, has_length)) aligning.samples = {0};

  Derivation joined = DeriveFrom(members[0].group, "concat");
  joined.sources.clear();
  for (const JoinMember& member : members) {
    joined.info.attributes.KeepShared(member.group.info().attributes);
    joined.sources.push_back(member.group);
  }
  const bool has_steps = members[0].steps.has_value();
  const auto aligner = std::make_shared<const Aligner>(std::move(members), std::move(aligning));
  joined.variables = aligner->variables();
  joined.open = Memoized([aligner, options](const std::string& name) -> absl::StatusOr<Node> {
    const absl::StatusOr<View> model = aligner->Model(name);
    if (!model.ok() && aligner->OwnerOfModel(name).group.OpenGroup(name).ok()) {
      IXFORM_ASSIGN_OR_RETURN(Group below, JoinBelow(aligner, name, options));
      return Node{std::move(below)};
    }
    IXFORM_RETURN_IF_ERROR(model.status());
    IXFORM_ASSIGN_OR_RETURN(View array, JoinArray(aligner, name, options));
    return Node{std::move(array)};
  });
  if (has_steps) IXFORM_RETURN_IF_ERROR(joined.open(options.label).status());
  return MakeDerivedGroup(std::move(joined));
}

}  // namespace

int CountOpensAtOnce(std::string_view location, const Context& context) {
  // Fewer than the HDF5 files that stay open.
  constexpr int kMost = 16;
  return IsLocal(location) ? std::min(context.threads(), kMost) : kMost;
}

int CountOpensAtOnce(const Group& group) {
  const GroupInfo& info = group.info();
  return CountOpensAtOnce(info.location, info.access ? info.access->context : Context());
}

absl::StatusOr<Group> JoinGroups(std::vector<JoinMember> members, const JoinOptions& options) {
  if (members.empty()) return InvalidArgument("there is nothing to join");
  if (options.label.empty()) return InvalidArgument("the dimension to join along has no name");
  IXFORM_RETURN_IF_ERROR(OrderMembers(members, options.label, options.sorts));
  return JoinLevel(std::move(members), options, nullptr);
}

}  // namespace ixform::internal
