#include "ixform/storage/node.h"

#include "ixform/storage/create_options.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

// Runs `edit` on the group's editor, if it has one.
template <typename Edit>
auto WithEditor(const Group& group, Edit edit) -> decltype(edit(*group.internal_editor)) {
  if (!group.internal_editor) {
    return absl::FailedPreconditionError(
        absl::StrCat(group.location.empty() ? "the group" : group.location, " is read-only"));
  }
  return internal::NoThrow([&] { return edit(*group.internal_editor); });
}

}  // namespace

absl::StatusOr<Group> Group::CreateGroup(const std::string& path,
                                         const nlohmann::json& group_attributes) const {
  return WithEditor(*this,
                    [&](const auto& editor) { return editor.CreateGroup(path, group_attributes); });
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
  IXFORM_ASSIGN_OR_RETURN(attributes, WithEditor(*this, [&](const auto& editor) {
                            return editor.UpdateAttributes(changes);
                          }));
  return absl::OkStatus();
}

absl::Status Group::Consolidate() const {
  return WithEditor(*this, [](const auto& editor) { return editor.Consolidate(); });
}

}  // namespace ixform
