#include "ixform/storage/dataset/member.h"

#include <algorithm>
#include <functional>
#include <type_traits>

#include "ixform/storage/base/json_text.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// A position in one member's steps.
struct StepOfMember {
  size_t member;
  Index position;
};

absl::Status CheckComparable(const JoinMember& first, const JoinMember& other,
                             const std::string& label) {
  if (first.steps.has_value() != other.steps.has_value()) {
    return InvalidArgument((first.steps ? other : first).name, " has no coordinate \"", label,
                           "\", but ", (first.steps ? first : other).name, " has");
  }
  if (!first.steps) return absl::OkStatus();
  return At(CheckComparable(*first.steps, first.name, *other.steps), other.name, ": \"", label,
            "\"");
}

template <typename Key>
class MemberOrder {
 public:
  MemberOrder(const std::vector<JoinMember>& members, const std::string& label)
      : members_(members), label_(label) {
    for (size_t i = 0; i < members.size(); ++i) {
      const std::vector<Index> sorted = SortPositions(KeysOf(i));
      if (sorted.empty()) continue;
      ranges_.push_back({{i, sorted.front()}, {i, sorted.back()}});
      const bool rises = std::ranges::is_sorted(sorted);
      const bool falls = std::ranges::is_sorted(sorted, std::greater());
      any_rises_ |= !falls;
      any_falls_ |= !rises;
      are_monotonic_ &= rises || falls;
    }
    std::ranges::stable_sort(ranges_, {}, [&](const Range& range) { return KeyAt(range.least); });
  }

  // Names, and numbers in no order such as those of stations, overlap only where they are equal.
  absl::Status CheckApart() const {
    for (size_t i = 1; i < ranges_.size(); ++i) {
      const StepOfMember end = ranges_[i - 1].greatest;
      const StepOfMember start = ranges_[i].least;
      if (KeyAt(end) < KeyAt(start) && !AreOne(end, start)) continue;
      const bool is_axis =
          std::is_same_v<Key, Instant> || (std::is_same_v<Key, Real> && are_monotonic_);
      if (!is_axis) return CheckDistinct();
      return InvalidArgument(NameOf(end), " and ", NameOf(start), " overlap along \"", label_,
                             "\": the one goes up to ", Format(end), ", and the other starts at ",
                             Format(start));
    }
    return absl::OkStatus();
  }

  // In the direction in which the members run. Those without a step are left out.
  std::vector<size_t> Sorted() const {
    std::vector<size_t> order;
    order.reserve(ranges_.size());
    for (const Range& range : ranges_) order.push_back(range.least.member);
    if (any_falls_ && !any_rises_) std::ranges::reverse(order);
    return order;
  }

 private:
  struct Range {
    StepOfMember least;
    StepOfMember greatest;
  };

  const Coordinate& StepsOf(size_t member) const { return members_[member].steps.value(); }
  const std::vector<Key>& KeysOf(size_t member) const {
    return std::get<std::vector<Key>>(StepsOf(member).keys);
  }
  const Key& KeyAt(StepOfMember step) const { return KeysOf(step.member)[step.position]; }
  const std::string& NameOf(StepOfMember step) const { return members_[step.member].name; }
  std::string Format(StepOfMember step) const { return StepsOf(step.member).Format(step.position); }
  bool AreOne(StepOfMember a, StepOfMember b) const {
    return AreOneStep(StepsOf(a.member), a.position, StepsOf(b.member), b.position);
  }

  absl::Status CheckDistinct() const {
    std::vector<StepOfMember> all;
    for (size_t i = 0; i < members_.size(); ++i) {
      for (const Index position : SortPositions(KeysOf(i))) all.push_back({i, position});
    }
    std::ranges::stable_sort(all,
                             [&](StepOfMember a, StepOfMember b) { return KeyAt(a) < KeyAt(b); });
    for (size_t i = 1; i < all.size(); ++i) {
      if (all[i - 1].member == all[i].member || !AreOne(all[i - 1], all[i])) continue;
      return InvalidArgument(NameOf(all[i - 1]), " and ", NameOf(all[i]), " overlap along \"",
                             label_, "\": both have ", Format(all[i]));
    }
    return absl::OkStatus();
  }

  const std::vector<JoinMember>& members_;
  const std::string& label_;
  std::vector<Range> ranges_;
  bool any_rises_ = false;
  bool any_falls_ = false;
  bool are_monotonic_ = true;
};

}  // namespace

absl::StatusOr<JoinMember> JoinMember::Of(Group group, std::string name, const Names& dropped) {
  IXFORM_ASSIGN_OR_RETURN(Names variables, group.ListVariables());
  for (const std::string& variable : dropped) std::erase(variables, variable);
  if (!group.info().location.empty()) name = group.info().location;
  return JoinMember{std::move(group), std::move(name), std::move(variables)};
}

absl::Status JoinMember::LoadSteps(const std::string& label) {
  if (!Has(label)) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const Node node, group.Open(label));
  const View* stored = std::get_if<View>(&node.value);
  if (stored == nullptr) return absl::OkStatus();
  const bool is_one_step =
      FindAxis(*stored, label) < 0 && stored->rank() == (IsCharacters(*stored) ? 1 : 0);
  if (!is_one_step && !IsDimensionCoordinate(label, *stored)) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const View view, LoadVariable(*stored));
  IXFORM_ASSIGN_OR_RETURN(steps, At(Coordinate::Read(label, view), name));
  loaded.emplace(label, view);
  if (const std::string bounds = BoundsName(view); Has(bounds) && FindTimeUnits(view)) {
    // Bounds that cannot be read say so when they are asked for.
    absl::StatusOr<View> edges = group.OpenArray(bounds);
    if (edges.ok()) edges = LoadVariable(*edges);
    if (edges.ok()) loaded.emplace(bounds, *std::move(edges));
  }
  return absl::OkStatus();
}

bool JoinMember::Has(const std::string& variable) const {
  return std::ranges::find(variables, variable) != variables.end();
}

absl::StatusOr<View> JoinMember::OpenArray(const std::string& variable,
                                           const std::string& label) const {
  const auto open = [&](const std::string& wanted) {
    const auto found = loaded.find(wanted);
    return found != loaded.end() ? found->second : group.OpenArray(wanted);
  };
  IXFORM_ASSIGN_OR_RETURN(View view, open(variable));
  const Attributes& own = view.info().attributes;
  const std::string units = UnitsText(view);
  const bool lacks_calendar = ToText(own["calendar"]).empty();
  const bool may_inherit = units.empty() || (lacks_calendar && TimeUnits::AreIn(units));
  if (!MayBeBounds(view) || !may_inherit) return view;
  // The coordinate is a dimension's, or else gives its name to the bounds, as in "valid_time_bnds".
  Names candidates = view.dimension_names();
  candidates.insert(candidates.end(), {label, variable.substr(0, variable.rfind('_'))});
  for (const std::string& bounded : candidates) {
    if (bounded == variable || !Has(bounded)) continue;
    const absl::StatusOr<View> coordinate = open(bounded);
    if (!coordinate.ok() && !IsLasting(coordinate.status())) return coordinate.status();
    if (!coordinate.ok() || BoundsName(*coordinate) != variable || !FindTimeUnits(*coordinate))
      continue;
    Attributes inherited = coordinate->info().attributes;
    if (!units.empty()) inherited.Set({"units", units});
    if (!lacks_calendar) inherited.Set({"calendar", own["calendar"]});
    return WithUnitsOf(view, inherited);
  }
  return view;
}

absl::Status OrderMembers(std::vector<JoinMember>& members, const std::string& label, bool sorts) {
  const std::optional<Coordinate>& first = members[0].steps;
  for (JoinMember& member : members) {
    if (first && member.steps) member.steps->CountDurationsIn(first->units);
    IXFORM_RETURN_IF_ERROR(CheckComparable(members[0], member, label));
  }
  if (!first) return absl::OkStatus();
  const auto find_order =
      [&]<typename Key>(const std::vector<Key>&) -> absl::StatusOr<std::vector<size_t>> {
    const MemberOrder<Key> order(members, label);
    IXFORM_RETURN_IF_ERROR(order.CheckApart());
    // Names have no order but that of their files.
    return sorts && !std::is_same_v<Key, std::string> ? order.Sorted() : std::vector<size_t>();
  };
  IXFORM_ASSIGN_OR_RETURN(const std::vector<size_t> order, std::visit(find_order, first->keys));
  std::vector<JoinMember> sorted;
  sorted.reserve(members.size());
  std::vector<bool> is_placed(members.size());
  for (const size_t i : order) {
    sorted.push_back(std::move(members[i]));
    is_placed[i] = true;
  }
  for (size_t i = 0; i < members.size(); ++i) {
    if (!is_placed[i]) sorted.push_back(std::move(members[i]));
  }
  members = std::move(sorted);
  return absl::OkStatus();
}

}  // namespace ixform::internal
