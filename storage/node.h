// What a location holds: an array or a group.
//
//   absl::StatusOr<Group> era5 = OpenGroup("era5.zarr");
//   absl::StatusOr<View> temperature = era5->OpenArray("surface/temperature");

#pragma once

#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/context.h"
#include "ixform/storage/group_source.h"
#include "ixform/storage/open_options.h"
#include "ixform/storage/view.h"

namespace ixform {

// Arrays and groups, by name. Groups are cheap to copy and safe to share between threads.
class Group {
 public:
  // The source must not be null.
  explicit Group(std::shared_ptr<const GroupSource> source) : source_(std::move(source)) {}

  const std::shared_ptr<const GroupSource>& source() const { return source_; }
  const GroupInfo& info() const { return source_->info(); }

  // The names of the arrays and groups that are stored directly below, sorted.
  absl::StatusOr<std::vector<std::string>> ListMembers() const;

  // Those that a dataset has, in the file's order: in netCDF-4, without its bookkeeping.
  absl::StatusOr<std::vector<std::string>> ListVariables() const;

  // These open a member, or something further below, as in "surface/temperature".
  absl::StatusOr<Node> Open(const std::string& path) const;
  absl::StatusOr<View> OpenArray(const std::string& path) const;
  absl::StatusOr<Group> OpenGroup(const std::string& path) const;

  // These make a member in the group's own version of Zarr, and any groups on the way to it.
  absl::StatusOr<Group> CreateGroup(const std::string& path,
                                    const nlohmann::json& attributes = {}) const;
  absl::StatusOr<View> CreateArray(const std::string& path, IndexSpan shape, const DataType& dtype,
                                   const CreateOptions& options) const;
  absl::StatusOr<View> CreateArray(const std::string& path, IndexSpan shape,
                                   const DataType& dtype) const;

  // Sets the attributes that `changes` names, in the store and here, and keeps the others.
  absl::Status UpdateAttributes(const nlohmann::json& changes);

  // Gathers the metadata of everything below into the group's own. Later changes keep it current.
  absl::Status Consolidate() const;

 private:
  std::shared_ptr<const GroupSource> source_;
};

struct Node {
  // Each fails if the node is of the other kind.
  absl::StatusOr<View> ToArray() const;
  absl::StatusOr<Group> ToGroup() const;

  std::variant<View, Group> value;
};

}  // namespace ixform
