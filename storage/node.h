// What a location holds: an array or a group.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/context.h"
#include "ixform/storage/view.h"

namespace ixform {

struct CreateOptions;
struct Group;

// What reading a chunk that is not stored does.
enum class Missing : std::uint8_t { kFill, kRaise };

struct OpenOptions {
  bool writable = false;

  // Whether a write to local files is on the disk when it returns. It is atomic either way.
  bool sync = true;

  Missing missing = Missing::kFill;

  // Whether a Zarr group's members are listed and opened from its consolidated metadata, where it
  // has some. That takes no further request, but other programs may have left it out of date.
  bool consolidated = false;
};

namespace internal {

// How a format changes one of its groups. See Group for the meanings.
class GroupEditor {
 public:
  virtual ~GroupEditor() = default;

  virtual absl::StatusOr<Group> CreateGroup(const std::string& path,
                                            const nlohmann::json& attributes) const = 0;
  virtual absl::StatusOr<View> CreateArray(const std::string& path, IndexSpan shape,
                                           const DataType& dtype,
                                           const CreateOptions& options) const = 0;

  // Returns all the attributes as they are afterwards.
  virtual absl::StatusOr<nlohmann::json> UpdateAttributes(const nlohmann::json& changes) const = 0;
  virtual absl::Status Consolidate() const = 0;
};

}  // namespace internal

struct Group {
  std::string format;
  std::string location;
  nlohmann::json attributes = nlohmann::json::object();

  // The names of the arrays and groups directly below, sorted.
  std::function<absl::StatusOr<std::vector<std::string>>()> list_members;

  // Opens a member, or something further below, as in "surface/temperature".
  std::function<absl::StatusOr<Node>(const std::string& path)> open_member;

  std::optional<NetcdfInfo> netcdf;

  // If set, the variables and groups that netCDF sees among the members, in the file's order.
  std::function<absl::StatusOr<std::vector<std::string>>()> list_netcdf_members;

  // Null unless this is a Zarr group that was created, or opened for writing.
  std::shared_ptr<const internal::GroupEditor> internal_editor;

  // These make a member in the group's own version of Zarr, and any groups on the way to it.
  absl::StatusOr<Group> CreateGroup(const std::string& path,
                                    const nlohmann::json& group_attributes = {}) const;
  absl::StatusOr<View> CreateArray(const std::string& path, IndexSpan shape, const DataType& dtype,
                                   const CreateOptions& options) const;
  absl::StatusOr<View> CreateArray(const std::string& path, IndexSpan shape,
                                   const DataType& dtype) const;

  // Sets the attributes that `changes` names, in the store and here, and keeps the others.
  absl::Status UpdateAttributes(const nlohmann::json& changes);

  // Gathers the metadata of everything below into the group's own. Later changes keep it current.
  absl::Status Consolidate() const;
};

struct Node {
  std::variant<View, Group> value;
};

}  // namespace ixform
