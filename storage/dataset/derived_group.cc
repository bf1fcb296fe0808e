#include "ixform/storage/dataset/derived_group.h"

#include <algorithm>
#include <map>

#include "absl/strings/strip.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/dataset/memo.h"
#include "ixform/storage/groups.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

class DerivedGroup final : public GroupSource {
 public:
  explicit DerivedGroup(Derivation derivation)
      : derivation_(std::move(derivation)), sorted_(derivation_.variables) {
    if (sorted_.ok()) std::ranges::sort(*sorted_);
  }

  const GroupInfo& info() const override { return derivation_.info; }
  absl::StatusOr<Names> ListMembers() const override { return sorted_; }
  absl::StatusOr<Names> ListVariables() const override { return derivation_.variables; }

  absl::StatusOr<Node> Open(const std::string& path) const override {
    const std::string_view inner = absl::StripSuffix(absl::StripPrefix(path, "/"), "/");
    const std::string name(inner.substr(0, inner.find('/')));
    const auto not_found = [&] {
      return absl::NotFoundError(absl::StrCat("the group has no member \"", path, "\""));
    };
    if (sorted_.ok() && !std::ranges::binary_search(*sorted_, name)) return not_found();
    IXFORM_ASSIGN_OR_RETURN(Node node, derivation_.open(name));
    if (name.size() == inner.size()) return node;
    const Group* below = std::get_if<Group>(&node.value);
    return below != nullptr ? below->Open(std::string(inner.substr(name.size() + 1))) : not_found();
  }

  void Close() const override {
    for (const Group& source : derivation_.sources) source.source()->Close();
  }

 private:
  const Derivation derivation_;
  absl::StatusOr<Names> sorted_;
};

absl::StatusOr<Group> MakeSubset(const Group& group, const Names& names) {
  Derivation subset = DeriveFrom(group, "subset");
  IXFORM_RETURN_IF_ERROR(subset.variables.status());
  const std::set<std::string> known(subset.variables->begin(), subset.variables->end());
  for (const std::string& name : names) {
    if (!known.contains(name)) return OutOfRange("the group has no variable \"", name, "\"");
  }
  Names pending = names;
  std::set<std::string> kept;
  while (!pending.empty()) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (!known.contains(name) || !kept.insert(name).second) continue;
    IXFORM_ASSIGN_OR_RETURN(const Node node, group.Open(name));
    const View* view = std::get_if<View>(&node.value);
    if (view == nullptr) continue;
    const Attributes& attributes = view->info().attributes;
    for (const Names& related : {view->dimension_names(), ListedCoordinates(attributes),
                                 ListedCoordinates(group.info().attributes),
                                 Names{BoundsName(*view), ToText(attributes["grid_mapping"])}}) {
      pending.insert(pending.end(), related.begin(), related.end());
    }
  }
  std::erase_if(*subset.variables, [&](const std::string& name) { return !kept.contains(name); });
  return MakeDerivedGroup(std::move(subset));
}

}  // namespace

Derivation DeriveFrom(const Group& group, std::string format) {
  Derivation derivation{.info = {std::move(format), "", group.info().attributes},
                        .variables = group.ListVariables(),
                        .open = [group](const std::string& name) { return group.Open(name); },
                        .sources = {group}};
  derivation.info.is_netcdf = group.info().is_netcdf;
  return derivation;
}

MemberOpener MapMembers(Group group, std::function<absl::StatusOr<View>(const View&)> map_array,
                        std::function<absl::StatusOr<Group>(const Group&)> map_group) {
  return [group = std::move(group), map_array = std::move(map_array),
          map_group = std::move(map_group)](const std::string& name) -> absl::StatusOr<Node> {
    IXFORM_ASSIGN_OR_RETURN(const Node node, group.Open(name));
    if (const View* view = std::get_if<View>(&node.value)) {
      IXFORM_ASSIGN_OR_RETURN(View mapped, At(map_array(*view), name));
      return Node{std::move(mapped)};
    }
    IXFORM_ASSIGN_OR_RETURN(Group mapped, At(map_group(std::get<Group>(node.value)), name));
    return Node{std::move(mapped)};
  };
}

MemberOpener Memoized(MemberOpener open) {
  return [open = std::move(open),
          memo = std::make_shared<Memo<Node>>()](const std::string& name) -> absl::StatusOr<Node> {
    IXFORM_ASSIGN_OR_RETURN(const Node* node, memo->Get(name, [&] { return open(name); }));
    return *node;
  };
}

Group MakeDerivedGroup(Derivation derivation) {
  return Group(std::make_shared<DerivedGroup>(std::move(derivation)));
}

}  // namespace internal

absl::StatusOr<Group> MakeGroup(const std::vector<NamedArray>& arrays,
                                const Attributes& attributes) {
  internal::Derivation group{.info = {.format = "memory", .attributes = attributes}};
  std::map<std::string, View> by_name;
  for (const auto& [name, given, own] : arrays) {
    IXFORM_ASSIGN_OR_RETURN(const View view, own ? internal::WithAttributes(given, *own) : given);
    if (name.empty() || name.find('/') != std::string::npos)
      return internal::InvalidArgument("\"", name, "\" cannot be the name of an array");
    if (!by_name.emplace(name, view).second)
      return internal::InvalidArgument("two arrays are named \"", name, "\"");
    group.variables->push_back(name);
  }
  group.open = [by_name = std::move(by_name)](const std::string& name) {
    return Node{by_name.at(name)};
  };
  return internal::MakeDerivedGroup(std::move(group));
}

Group Group::DecodeCf() const {
  internal::Derivation decoded = internal::DeriveFrom(*this, "decode_cf");
  decoded.open = internal::MapMembers(*this, internal::DecodeVariable, &Group::DecodeCf);
  return internal::MakeDerivedGroup(std::move(decoded));
}

Group Group::Raw() const {
  internal::Derivation raw = internal::DeriveFrom(*this, "raw");
  raw.open = internal::MapMembers(*this, &View::Raw, &Group::Raw);
  return internal::MakeDerivedGroup(std::move(raw));
}

absl::StatusOr<Group> Group::Subset(const std::vector<std::string>& names) const {
  return internal::NoThrow([&] { return internal::MakeSubset(*this, names); });
}

}  // namespace ixform
