// Makes the parts of a saved view or a pickle, in the order in which they are listed.

#include <algorithm>
#include <map>

#include "ixform/storage/interrupt.h"
#include "ixform/storage/open/recipes.h"
#include "ixform/storage/open/saved_members.h"
#include "ixform/storage/open/saved_text.h"
#include "ixform/storage/open/saved_values.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// A group that was saved as its attributes and its members.
class ListedGroup final : public GroupSource {
 public:
  static absl::StatusOr<Node> Make(const Recipe& recipe, const GroupInfo& info) {
    auto group = std::make_shared<ListedGroup>();
    group->info_ = info;
    IXFORM_RETURN_IF_ERROR(group->Add(recipe.arguments.at("names"), recipe.members));
    IXFORM_RETURN_IF_ERROR(group->Add(recipe.arguments.at("group_names"), recipe.groups));
    return Node{Group(std::move(group))};
  }

  const GroupInfo& info() const override { return info_; }
  absl::StatusOr<std::vector<std::string>> ListVariables() const override { return names_; }

  absl::StatusOr<std::vector<std::string>> ListMembers() const override {
    std::vector<std::string> sorted = names_;
    std::ranges::sort(sorted);
    return sorted;
  }

  absl::StatusOr<Node> Open(const std::string& path) const override {
    const size_t slash = std::min(path.find('/'), path.size());
    const auto found = members_.find(path.substr(0, slash));
    if (found != members_.end()) {
      if (slash + 1 >= path.size()) return found->second;
      if (const Group* below = std::get_if<Group>(&found->second.value))
        return below->Open(path.substr(slash + 1));
    }
    return absl::NotFoundError(absl::StrCat("the group has no member ", path));
  }

 private:
  template <typename T>
  absl::Status Add(const std::vector<std::string>& names, const std::vector<T>& members) {
    if (names.size() != members.size()) return InvalidArgument("the names do not fit the members");
    for (size_t i = 0; i < names.size(); ++i) {
      if (!members_.emplace(names[i], Node{members[i]}).second)
        return InvalidArgument("two members are named ", names[i]);
      names_.push_back(names[i]);
    }
    return absl::OkStatus();
  }

  GroupInfo info_;
  std::vector<std::string> names_;
  std::map<std::string, Node> members_;
};

template <typename List>
absl::StatusOr<const typename List::value_type*> EntryOf(const List& list, const Json& number,
                                                         std::string_view what) {
  if (number.is_number_unsigned() && number.get<size_t>() < list.size())
    return &list[number.get<size_t>()];
  return InvalidArgument(Brief(number), " is not the number of ", what);
}

class SavedReader {
 public:
  SavedReader(SavedMembers members, const Context& context, const Attachments* attachments)
      : members_(std::move(members)), context_(context), attachments_(attachments) {}

  absl::StatusOr<Node> Read(std::string_view text) {
    IXFORM_ASSIGN_OR_RETURN(Json saved,
                            ParseStrictJson(text, is_pickle() ? kMaxFiniteIndex : kMaxSavedBytes));
    if (Member(saved, "$format") != "ixform") return InvalidArgument("it is not a saved view");
    if (const Json& version = Member(saved, "version"); version != kSavedVersion) {
      return Unsupported("it is a saved view of version ", Brief(version),
                         ", but this release reads version ", kSavedVersion);
    }
    for (const char* table : {"parts", "transforms", "descriptions"}) {
      if (!saved[table].is_array() && !saved[table].is_null())
        return InvalidArgument("its ", table, " are not a list");
    }
    for (Json& spelt : saved["transforms"]) {
      const auto read = [&] { return MakeTransform(std::move(spelt)); };
      IXFORM_ASSIGN_OR_RETURN(IndexTransform transform,
                              At(NoThrow(read), "transform ", transforms_.size()));
      transforms_.push_back(std::move(transform));
    }
    for (Json& spelt : saved["descriptions"]) {
      const auto read = [&] { return MakeDescription(spelt); };
      IXFORM_ASSIGN_OR_RETURN(Description description,
                              At(NoThrow(read), "description ", descriptions_.size()));
      descriptions_.push_back(std::move(description));
    }
    for (Json& spelt : saved["parts"]) {
      IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
      absl::StatusOr<Part> part = NoThrow([&] { return MakePart(spelt); });
      if (!part.ok())
        return is_pickle() ? part.status() : At(part.status(), "part ", parts_.size());
      parts_.push_back(*std::move(part));
    }
    Expansion ignored;
    return At(Follow(saved["root"], ignored), "root");
  }

 private:
  struct Description {
    std::optional<SourceInfo> array;
    GroupInfo group;
    Index bytes = 0;
  };

  struct Part {
    Node node;
    Expansion expansion;
  };

  bool is_pickle() const { return attachments_ != nullptr; }

  absl::StatusOr<IndexTransform> MakeTransform(Json spelt) const {
    if (is_pickle() && spelt.contains("attached"))
      return attachments_->transforms.at(spelt["attached"]);
    return ReadTransform(std::move(spelt));
  }

  static absl::StatusOr<Description> MakeDescription(const Json& spelt) {
    Description description{.bytes = std::ssize(DumpStrictJson(spelt))};
    if (spelt.contains("shape")) {
      IXFORM_ASSIGN_OR_RETURN(SourceInfo info, ReadDescription(spelt));
      info.writable = spelt.value("writable", false);
      description.array = std::move(info);
      return description;
    }
    description.group.format = spelt.value("format", "");
    description.group.is_netcdf = spelt.value("netcdf", false);
    IXFORM_ASSIGN_OR_RETURN(description.group.attributes,
                            ReadAttributes(Member(spelt, "attributes")));
    return description;
  }

  // The number of a part, or that and the number of a transform.
  absl::StatusOr<Node> Follow(const Json& reference, Expansion& expansion) const {
    const Json& number = reference.is_object() ? Member(reference, "part") : reference;
    IXFORM_ASSIGN_OR_RETURN(const Part* part, EntryOf(parts_, number, "an earlier part"));
    expansion.Include(part->expansion);
    if (!reference.is_object()) return part->node;
    IXFORM_ASSIGN_OR_RETURN(const IndexTransform* transform,
                            EntryOf(transforms_, Member(reference, "transform"), "a transform"));
    const View* whole = std::get_if<View>(&part->node.value);
    if (whole == nullptr) return InvalidArgument("a group cannot have a transform");
    IXFORM_ASSIGN_OR_RETURN(View view, whole->Apply(*transform));
    return Node{std::move(view)};
  }

  template <typename T>
  absl::Status FollowAll(const Json& references, Expansion& expansion,
                         std::vector<T>& found) const {
    found.reserve(references.size());
    for (const Json& reference : references) {
      IXFORM_ASSIGN_OR_RETURN(Node node, Follow(reference, expansion));
      T* wanted = std::get_if<T>(&node.value);
      if (wanted == nullptr)
        return InvalidArgument("it takes a group for an array, or the reverse");
      found.push_back(std::move(*wanted));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Part> MakePart(Json& spelt) {
    if (!Member(spelt, "kind").is_string()) return InvalidArgument("it has no kind");
    Recipe recipe{spelt["kind"], std::move(spelt["arguments"])};
    Expansion expansion;
    const Description* description = nullptr;
    if (spelt.contains("description")) {
      IXFORM_ASSIGN_OR_RETURN(description,
                              EntryOf(descriptions_, spelt["description"], "a description"));
      expansion.description_bytes = description->bytes;
      recipe.description = description->array;
    }
    IXFORM_RETURN_IF_ERROR(FollowAll(Member(spelt, "members"), expansion, recipe.members));
    IXFORM_RETURN_IF_ERROR(FollowAll(Member(spelt, "groups"), expansion, recipe.groups));
    for (const Json& number : Member(spelt, "transforms")) {
      IXFORM_ASSIGN_OR_RETURN(const IndexTransform* transform,
                              EntryOf(transforms_, number, "a transform"));
      recipe.transforms.push_back(*transform);
    }
    if (!is_pickle()) IXFORM_RETURN_IF_ERROR(expansion.Check(copied_bytes_));
    IXFORM_ASSIGN_OR_RETURN(Node node, Make(std::move(recipe), description));
    return Part{std::move(node), expansion};
  }

  absl::StatusOr<Node> Make(Recipe recipe, const Description* description) {
    if (recipe.kind == "memory") {
      if (is_pickle()) return Node{attachments_->arrays.at(recipe.arguments.at("attached"))};
      IXFORM_ASSIGN_OR_RETURN(View view, ReadArray(recipe.arguments));
      return Node{std::move(view)};
    }
    if (recipe.kind == "stored") {
      if (!recipe.description) return InvalidArgument("it has no description of an array");
      IXFORM_ASSIGN_OR_RETURN(View view,
                              members_.MakeArray(recipe.arguments, *std::move(recipe.description)));
      return Node{std::move(view)};
    }
    if (recipe.kind != "group" && recipe.kind != "stored_group") return Remake(recipe, context_);
    if (description == nullptr) return InvalidArgument("it has no description");
    if (recipe.kind == "group") return ListedGroup::Make(recipe, description->group);
    IXFORM_ASSIGN_OR_RETURN(Group group, members_.MakeGroup(recipe.arguments, description->group));
    return Node{std::move(group)};
  }

  SavedMembers members_;
  const Context& context_;
  const Attachments* attachments_;

  std::vector<IndexTransform> transforms_;
  std::vector<Description> descriptions_;
  std::vector<Part> parts_;
  Index copied_bytes_ = 0;
};

}  // namespace

absl::StatusOr<Node> ReadSaved(std::string_view text, const File& file, const Context& context,
                               const OpenOptions& options) {
  return NoThrow(
      [&] { return SavedReader({file, context, options}, context, nullptr).Read(text); });
}

absl::StatusOr<Node> ReadPickled(std::string_view text, const Attachments& attachments,
                                 const Context& context) {
  return NoThrow(
      [&] { return SavedReader({attachments, context}, context, &attachments).Read(text); });
}

}  // namespace ixform::internal
