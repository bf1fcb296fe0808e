// The stored arrays and groups that a saved view or a pickle names.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/open/saved_text.h"

namespace ixform::internal {

// The methods take a part's arguments, and may throw, as nlohmann_json does.
class SavedMembers {
 public:
  // Those of a file follow its rule of trust.
  SavedMembers(const File& file, const Context& context, const OpenOptions& options);

  // Those of a pickle say how they are opened.
  SavedMembers(const Attachments& attachments, const Context& context);

  absl::StatusOr<View> MakeArray(const Json& arguments, SourceInfo recorded);
  absl::StatusOr<Group> MakeGroup(const Json& arguments, GroupInfo recorded);

 private:
  struct Place;

  absl::StatusOr<Place> Find(const Json& arguments);
  absl::StatusOr<std::shared_ptr<const Access>> NamedAccess(const Json& arguments,
                                                            bool is_by_target) const;
  absl::StatusOr<std::shared_ptr<const Access>> PickledAccess(const Json& arguments) const;

  const Attachments* attachments_ = nullptr;
  Access access_;
  std::string target_;  // Where the file leads, if it is a link into another folder.
  const std::string version_ = UniqueVersion();

  // Thousands of members are opened in the same few ways.
  std::map<std::pair<std::string, bool>, std::shared_ptr<const Access>> shared_;
};

}  // namespace ixform::internal
