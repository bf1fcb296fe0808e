#include "ixform/storage/dataset/append_target.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "ixform/storage/compute/write_view.h"
#include "ixform/storage/dataset/aligner.h"
#include "ixform/storage/dataset/derived_group.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/storage/view/pending_writes.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

// Each attempt that is aborted means that another writer has succeeded.
constexpr int kMostAttempts = 100;

// Opens each member once, so that a step costs no request for metadata.
Group KeepingMembers(const Group& group) {
  Derivation kept = DeriveFrom(group, group.info().format);
  kept.info.location = group.info().location;
  kept.open = Memoized(MapMembers(group, [](const View& view) { return view; }, KeepingMembers));
  return MakeDerivedGroup(std::move(kept));
}

// The dataset's arrays that have the label, in the target's stored form, by path.
absl::Status ConvertLevel(const Group& target, const Group& dataset, const std::string& prefix,
                          Aligner::Options options, std::map<std::string, View>& converted) {
  IXFORM_RETURN_IF_ERROR(CheckDepth(static_cast<int>(std::ranges::count(prefix, '/'))));
  IXFORM_ASSIGN_OR_RETURN(JoinMember stored, JoinMember::Of(target, "the target"));
  IXFORM_ASSIGN_OR_RETURN(JoinMember given, JoinMember::Of(dataset, "what is appended"));
  const auto aligner = std::make_shared<const Aligner>(std::vector{stored, given}, options);
  options.parent = aligner;
  for (const std::string& name : given.variables) {
    if (!stored.Has(name))
      return InvalidArgument(stored.name, " has no variable '", name, "', but ", given.name,
                             " has");
    if (const absl::StatusOr<Group> below = target.OpenGroup(name); below.ok()) {
      IXFORM_ASSIGN_OR_RETURN(const Group theirs, dataset.OpenGroup(name));
      IXFORM_RETURN_IF_ERROR(
          ConvertLevel(*below, theirs, absl::StrCat(prefix, name, "/"), options, converted));
      continue;
    }
    IXFORM_ASSIGN_OR_RETURN(const View model, aligner->Model(name));
    if (FindAxis(model, options.label) < 0) {
      IXFORM_RETURN_IF_ERROR(aligner->CheckSame(1, name));
      continue;
    }
    IXFORM_ASSIGN_OR_RETURN(View view, aligner->Align(1, name));
    if (!FindTimeUnits(view) && AreSameUnits(UnitsText(view), UnitsText(model))) {
      IXFORM_ASSIGN_OR_RETURN(view, WithUnitsOf(view, model.info().attributes));
    }
    IXFORM_RETURN_IF_ERROR(AwaitEarlierWrites(view));
    IXFORM_ASSIGN_OR_RETURN(View values, At(InStoredForm(view, model), prefix, name));
    converted.emplace(prefix + name, std::move(values));
  }
  return absl::OkStatus();
}

bool IsRising(const Coordinate& steps) {
  const auto* numbers = std::get_if<std::vector<Real>>(&steps.keys);
  if (numbers == nullptr) return std::holds_alternative<std::vector<Instant>>(steps.keys);
  return numbers->size() > 1 && std::ranges::is_sorted(*numbers);
}

}  // namespace

absl::StatusOr<std::map<std::string, View>> OpenAppendedArrays(const Group& group,
                                                               const std::string& label,
                                                               const Names& names) {
  IXFORM_ASSIGN_OR_RETURN(const JoinMember member,
                          JoinMember::Of(KeepingMembers(group), "the target"));
  std::map<std::string, View> arrays;
  for (const std::string& name : names) {
    if (!member.Has(name)) continue;
    IXFORM_ASSIGN_OR_RETURN(View view, member.OpenArray(name, label));
    arrays.emplace(name, std::move(view));
  }
  return arrays;
}

absl::StatusOr<AppendTarget> AppendTarget::Open(const Group& group, const std::string& label) {
  if (group.source()->editor() == nullptr) {
    const std::string& location = group.info().location;
    return absl::FailedPreconditionError(
        absl::StrCat(location.empty() ? "the group" : location, " is read-only"));
  }
  AppendTarget target(group, label);
  IXFORM_RETURN_IF_ERROR(target.Load());
  return target;
}

absl::Status AppendTarget::ListArrays(const Group& group, const std::string& prefix, int depth) {
  IXFORM_RETURN_IF_ERROR(CheckDepth(depth));
  IXFORM_ASSIGN_OR_RETURN(const JoinMember member, JoinMember::Of(group, "the target"));
  for (const std::string& name : member.variables) {
    IXFORM_ASSIGN_OR_RETURN(const Node node, group.Open(name));
    if (const Group* below = std::get_if<Group>(&node.value)) {
      IXFORM_RETURN_IF_ERROR(ListArrays(*below, absl::StrCat(prefix, name, "/"), depth + 1));
      continue;
    }
    IXFORM_ASSIGN_OR_RETURN(View view, member.OpenArray(name, label_));
    const int axis = FindAxis(view, label_);
    if (axis < 0) continue;
    if (IsDimensionCoordinate(name, view) && name == label_ && (depth == 0 || !coordinate_))
      coordinate_ = arrays_.size();
    arrays_.push_back({prefix + name, std::move(view), axis});
  }
  return absl::OkStatus();
}

absl::Status AppendTarget::Load() {
  opened_ = KeepingMembers(group_);
  arrays_.clear();
  coordinate_.reset();
  reserved_ = 0;
  IXFORM_RETURN_IF_ERROR(ListArrays(opened_, "", 0));
  if (arrays_.empty()) {
    IXFORM_ASSIGN_OR_RETURN(const std::vector<Variable> variables, OpenVariables(opened_));
    return At(CheckLabel(variables, label_), group_.info().location);
  }
  // Arrays of different lengths may be those of an append that is being committed. Commit waits for
  // that, and refuses them if they still differ.
  length_ = arrays_[0].view.shape()[arrays_[0].axis];
  for (const auto& [path, view, axis] : arrays_) length_ = std::min(length_, view.shape()[axis]);
  if (!coordinate_) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const View steps,
                          SelectAlong(arrays_[*coordinate_].view, 0, Slice(0, length_)));
  IXFORM_ASSIGN_OR_RETURN(known_, Coordinate::Read(label_, steps));
  rises_ = IsRising(known_);
  return absl::OkStatus();
}

absl::StatusOr<AppendTarget::Steps> AppendTarget::Prepare(const Group& dataset) const {
  std::map<std::string, View> converted;
  IXFORM_RETURN_IF_ERROR(ConvertLevel(opened_, dataset, "",
                                      {.label = label_, .may_omit_coordinates = true}, converted));
  Steps steps;
  for (const auto& [path, view, axis] : arrays_) {
    const auto found = converted.find(path);
    if (found == converted.end()) {
      return InvalidArgument("what is appended has no variable '", path, "', which in ",
                             group_.info().location, " has the dimension \"", label_, "\"");
    }
    steps.push_back(found->second);
    if (steps.back().shape()[axis] == LengthOf(steps)) continue;
    return InvalidArgument("'", path, "' has ", steps.back().shape()[axis], " steps, but '",
                           arrays_[0].path, "' has ", LengthOf(steps));
  }
  return steps;
}

absl::StatusOr<AppendTarget::Steps> AppendTarget::Join(const std::vector<Steps>& pieces) const {
  Steps joined;
  for (size_t i = 0; i < arrays_.size(); ++i) {
    std::vector<View> parts;
    parts.reserve(pieces.size());
    for (const Steps& piece : pieces) parts.push_back(piece[i]);
    IXFORM_ASSIGN_OR_RETURN(View all, Concat(std::move(parts), arrays_[i].axis));
    joined.push_back(std::move(all));
  }
  return joined;
}

absl::StatusOr<AppendTarget::Steps> AppendTarget::Cut(const Steps& steps, Index start,
                                                      Index stop) const {
  Steps cut;
  for (size_t i = 0; i < arrays_.size(); ++i) {
    IXFORM_ASSIGN_OR_RETURN(View part, SelectAlong(steps[i], arrays_[i].axis, Slice(start, stop)));
    cut.push_back(std::move(part));
  }
  return cut;
}

absl::StatusOr<AppendTarget::Repeat> AppendTarget::FindRepeat(const Coordinate& fresh) const {
  const auto find = [&]<typename Key>(const std::vector<Key>& known) -> absl::StatusOr<Repeat> {
    const auto& keys = std::get<std::vector<Key>>(fresh.keys);
    const Index size = std::ssize(known);
    if (keys.empty()) return Repeat();
    // Steps that simply go on are told apart without looking at the old ones.
    Repeat repeat{rises_ && size > 0 && known.back() < keys[0] ? size - 1 : 0};
    while (repeat.start < size && !AreOneStep(known_, repeat.start, fresh, 0)) ++repeat.start;
    while (repeat.start + repeat.count < size && repeat.count < fresh.size() &&
           AreOneStep(known_, repeat.start + repeat.count, fresh, repeat.count))
      ++repeat.count;
    std::set<Key> seen;
    if (!rises_) seen.insert(known.begin(), known.end());
    for (Index i = repeat.count; i < fresh.size(); ++i) {
      if (IsMissingKey(keys[i])) return InvalidArgument("step ", i, " has no \"", label_, "\"");
      if (!rises_ && !seen.insert(keys[i]).second)
        return InvalidArgument("\"", label_, "\" would have ", fresh.Format(i), " twice");
      const bool is_first = i == repeat.count;
      if (!rises_ || (is_first && size == 0)) continue;
      if ((is_first ? known.back() : keys[i - 1]) < keys[i]) continue;
      return InvalidArgument("\"", label_, "\" rises, so ", fresh.Format(i), " cannot follow ",
                             is_first ? known_.Format(size - 1) : fresh.Format(i - 1));
    }
    return repeat;
  };
  return At(std::visit(find, known_.keys), group_.info().location);
}

absl::Status AppendTarget::CheckStored(const Steps& steps, Repeat repeat) const {
  for (size_t i = 0; i < arrays_.size(); ++i) {
    // FindRepeat has matched it, within rounding.
    if (i == coordinate_) continue;
    const auto& [path, view, axis] = arrays_[i];
    IXFORM_ASSIGN_OR_RETURN(const View given, SelectAlong(steps[i], axis, Slice(0, repeat.count)));
    IXFORM_ASSIGN_OR_RETURN(
        const View stored,
        SelectAlong(view, axis, Slice(repeat.start, repeat.start + repeat.count)));
    IXFORM_ASSIGN_OR_RETURN(const bool are_same, At(HaveSameValues(stored, given), path));
    if (are_same) continue;
    return InvalidArgument(group_.info().location, " has the steps from ",
                           known_.Format(repeat.start), " to ",
                           known_.Format(repeat.start + repeat.count - 1),
                           " already, with other values of '", path, "'; assign to replace them");
  }
  return absl::OkStatus();
}

absl::Status AppendTarget::Commit(const Steps& steps) {
  std::vector<MemberAppend> members;
  members.reserve(arrays_.size());
  for (size_t i = 0; i < arrays_.size(); ++i)
    members.push_back({arrays_[i].path, steps[i], arrays_[i].axis, length_});
  IXFORM_RETURN_IF_ERROR(group_.source()->editor()->Append(members));
  length_ += std::exchange(reserved_, 0);
  return absl::OkStatus();
}

absl::StatusOr<bool> AppendTarget::Reserve(const Steps& steps) {
  if (coordinate_) {
    IXFORM_ASSIGN_OR_RETURN(const Coordinate fresh, Coordinate::Read(label_, steps[*coordinate_]));
    IXFORM_ASSIGN_OR_RETURN(const Repeat repeat, FindRepeat(fresh));
    if (repeat.count > 0) return false;
    const bool was_short = known_.size() < 2;
    const auto extend = [&]<typename Keys>(Keys& known) {
      const Keys& keys = std::get<Keys>(fresh.keys);
      known.insert(known.end(), keys.begin(), keys.end());
    };
    std::visit(extend, known_.keys);
    if (was_short) rises_ = IsRising(known_);
  }
  reserved_ += LengthOf(steps);
  return true;
}

absl::Status AppendTarget::TryToStore(const Steps& steps) {
  Repeat repeat;
  if (coordinate_) {
    IXFORM_ASSIGN_OR_RETURN(const Coordinate fresh, Coordinate::Read(label_, steps[*coordinate_]));
    IXFORM_ASSIGN_OR_RETURN(repeat, FindRepeat(fresh));
  }
  if (repeat.count > 0) IXFORM_RETURN_IF_ERROR(CheckStored(steps, repeat));
  if (repeat.count == LengthOf(steps)) return absl::OkStatus();
  IXFORM_ASSIGN_OR_RETURN(const Steps rest, Cut(steps, repeat.count, LengthOf(steps)));
  IXFORM_RETURN_IF_ERROR(Reserve(rest).status());
  return Commit(rest);
}

absl::Status AppendTarget::Store(const Steps& steps) {
  const auto is_current = [&](const GrowingArray& array) {
    return array.view.shape()[array.axis] == length_;
  };
  absl::Status status;
  if (reserved_ == 0 && std::ranges::all_of(arrays_, is_current)) {
    status = TryToStore(steps);
    if (!absl::IsAborted(status)) return status;
  }
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const Index before = length_;
    const size_t count = arrays_.size();
    IXFORM_RETURN_IF_ERROR(Load());
    if (arrays_.size() != count)
      return absl::AbortedError(absl::StrCat(group_.info().location, " has other arrays now"));
    if (absl::IsAborted(status) && length_ == before) {
      return InvalidArgument("the arrays differ in length along \"", label_,
                             "\", so resize them first: ", status.message());
    }
    status = TryToStore(steps);
    if (!absl::IsAborted(status)) break;
  }
  return status;
}

absl::Status AppendTarget::StoreReserved(const Steps& steps) {
  const absl::Status status = Commit(steps);
  return absl::IsAborted(status) ? Store(steps) : status;
}

std::vector<std::string> AppendTarget::ListPlaces() const {
  std::vector<std::string> places;
  for (const GrowingArray& array : arrays_) {
    for (const Source* source : AllSources(*array.view.source())) {
      if (source->members().empty()) places.push_back(PlaceOf(*source));
    }
  }
  return places;
}

bool AppendTarget::IsChunkComplete() const {
  Index most_bytes = -1;
  Index chunk = 1;
  for (const auto& [path, view, axis] : arrays_) {
    const std::optional<ChunkLayout>& layout = view.info().layout;
    RankVector<Index> shape = view.shape();
    shape[axis] = layout ? std::max<Index>(layout->objects()[axis].regular_size(), 1) : 1;
    if (const Index bytes = SaturatingProduct(shape, view.dtype().item_size());
        bytes > most_bytes) {
      most_bytes = bytes;
      chunk = shape[axis];
    }
  }
  return length_ % chunk + reserved_ >= chunk;
}

}  // namespace internal

absl::Status Group::Append(const Group& dataset, const std::string& label) const {
  return internal::NoThrow([&]() -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(auto target, internal::AppendTarget::Open(*this, label));
    IXFORM_ASSIGN_OR_RETURN(const auto steps, target.Prepare(dataset));
    // The target then finds that it has grown, as it does after any other writer.
    internal::StoreEarlierAppends(target.ListPlaces());
    return target.Store(steps);
  });
}

}  // namespace ixform
