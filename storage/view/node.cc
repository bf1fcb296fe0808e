#include "ixform/storage/node.h"

#include "ixform/storage/create_options.h"
#include "ixform/storage/recipe.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

// Runs `edit` on the group's editor, if it has one.
template <typename Edit>
auto WithEditor(const Group& group, Edit edit) -> decltype(edit(*group.source()->editor())) {
  const GroupEditor* editor = group.source()->editor();
  if (editor == nullptr) {
    const std::string& location = group.info().location;
    return absl::FailedPreconditionError(
        absl::StrCat(location.empty() ? "the group" : location, " is read-only"));
  }
  return internal::NoThrow([&] { return edit(*editor); });
}

}  // namespace

Recipe GroupSource::Describe() const {
  if (info().location.empty()) return {};
  return {"stored", {{"location", info().location}}};
}

absl::StatusOr<std::vector<std::string>> Group::ListMembers() const {
  return internal::NoThrow([&] { return source_->ListMembers(); });
}

absl::StatusOr<std::vector<std::string>> Group::ListVariables() const {
  return internal::NoThrow([&] { return source_->ListVariables(); });
}

absl::StatusOr<Node> Group::Open(const std::string& path) const {
  return internal::NoThrow([&] { return source_->Open(path); });
}

absl::StatusOr<View> Group::OpenArray(const std::string& path) const {
  IXFORM_ASSIGN_OR_RETURN(const Node node, Open(path));
  return node.ToArray();
}

absl::StatusOr<Group> Group::OpenGroup(const std::string& path) const {
  IXFORM_ASSIGN_OR_RETURN(const Node node, Open(path));
  return node.ToGroup();
}

absl::StatusOr<Group> Group::CreateGroup(const std::string& path,
                                         const nlohmann::json& attributes) const {
  return WithEditor(*this,
                    [&](const auto& editor) { return editor.CreateGroup(path, attributes); });
}

absl::StatusOr<View> Group::CreateArray(const std::string& path, IndexSpan shape,
                                        const DataType& dtype, const CreateOptions& options) const {
  return WithEditor(
      *this, [&](const auto& editor) { return editor.CreateArray(path, shape, dtype, options); });
}

absl::StatusOr<View> Group::CreateArray(const std::string& path, IndexSpan shape,
                                        const DataType& dtype) const {
  return CreateArray(path, shape, dtype, {});
}

absl::Status Group::UpdateAttributes(const nlohmann::json& changes) {
  const auto update = [&](const auto& editor) { return editor.UpdateAttributes(changes); };
  IXFORM_ASSIGN_OR_RETURN(*this, WithEditor(*this, update));
  return absl::OkStatus();
}

absl::Status Group::Consolidate() const {
  return WithEditor(*this, [](const auto& editor) { return editor.Consolidate(); });
}

absl::StatusOr<View> Node::ToArray() const {
  if (const View* view = std::get_if<View>(&value)) return *view;
  const auto& group = std::get<Group>(value);
  std::vector<std::string> members = group.ListMembers().value_or(std::vector<std::string>());
  constexpr size_t kMostNamed = 10;
  if (members.size() > kMostNamed) {
    members.resize(kMostNamed);
    members.emplace_back("...");
  }
  const std::string& location = group.info().location;
  return internal::InvalidArgument(location.empty() ? "it" : location, " is a group, not an array",
                                   members.empty() ? "" : "; its members are ",
                                   absl::StrJoin(members, ", "));
}

absl::StatusOr<Group> Node::ToGroup() const {
  if (const Group* group = std::get_if<Group>(&value)) return *group;
  const std::string& location = std::get<View>(value).info().location;
  return internal::InvalidArgument(location.empty() ? "it" : location, " is an array, not a group");
}

}  // namespace ixform
