// What a location holds: an array or a group.
//
//   absl::StatusOr<Group> era5 = OpenGroup("era5.zarr");
//   absl::StatusOr<View> temperature = era5->OpenArray("surface/temperature");

#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/context.h"
#include "ixform/storage/group_source.h"
#include "ixform/storage/open_options.h"
#include "ixform/storage/view.h"

namespace ixform {

// A number, a text, or a date as ISO text, where "2021-01" is the whole month.
using CoordinateValue = std::variant<std::int64_t, double, std::string>;

// The values from one bound to the other, both included. A bound that is left out sets no limit.
struct Between {
  std::optional<CoordinateValue> from;
  std::optional<CoordinateValue> to;
  Index step = 1;
};

// These values, in this order.
struct OneOf {
  std::vector<CoordinateValue> values;
};

// What is wanted of a one-dimensional coordinate: {"lat", Between{35, 60}}, or {"level", 500}.
struct CoordinateTerm {
  std::string name;
  std::variant<CoordinateValue, OneOf, Between> wanted;
};

// Whether a value must be in the coordinate, within rounding, or else stands for its nearest.
enum class Match : std::uint8_t { kExact, kNearest };

// The dimensions to reduce: one, as in "time", a list, as in {"lat", "lon"}, or by default all.
struct Labels {
  Labels() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Labels(const char* label) : listed({std::string(label)}) {}
  Labels(const std::string& label) : listed({label}) {}
  Labels(std::initializer_list<std::string> labels) : listed(labels) {}
  Labels(std::vector<std::string> labels) : listed(std::move(labels)) {}
  // NOLINTEND(google-explicit-constructor)

  std::optional<std::vector<std::string>> listed;
};

// As ReduceOptions, except that datasets skip NaN by default.
struct DatasetReduceOptions {
  bool skipna = true;
  double ddof = 0;
};

class GroupedDataset;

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

  // Stores how to make this group, and none of its stored values, as JSON that OpenGroup reads.
  absl::Status Save(const Location& location, const Context& context = Context()) const;

  // The steps of a dataset, which is a group whose arrays share labels. They follow xarray, read
  // nothing but coordinates, and give groups without a location. See also dataset.h.

  // By position, as in Isel({{"time", Slice(0, 10)}, {"level", 0}}). Lists are outer.
  absl::StatusOr<Group> Isel(const std::vector<std::pair<std::string, Term>>& terms) const;

  // By coordinate. A range wraps round a longitude. A value that is not there is OutOfRange.
  absl::StatusOr<Group> Sel(const std::vector<CoordinateTerm>& terms,
                            Match match = Match::kExact) const;

  // View's steps of these names, for each array at any depth. Times in int64 stay exact.
  Group DecodeCf() const;
  Group Raw() const;

  // These variables and their coordinates.
  absl::StatusOr<Group> Subset(const std::vector<std::string>& names) const;

  // Each array that has one of the labels is decoded and reduced. Coordinates that have one go.
  using Options = DatasetReduceOptions;
  absl::StatusOr<Group> Reduce(Statistic statistic, const Labels& labels = {},
                               const Options& options = {}) const;
  absl::StatusOr<Group> Sum(const Labels& labels = {}, const Options& options = {}) const;
  absl::StatusOr<Group> Mean(const Labels& labels = {}, const Options& options = {}) const;
  absl::StatusOr<Group> Var(const Labels& labels = {}, const Options& options = {}) const;
  absl::StatusOr<Group> Std(const Labels& labels = {}, const Options& options = {}) const;
  absl::StatusOr<Group> Min(const Labels& labels = {}, const Options& options = {}) const;
  absl::StatusOr<Group> Max(const Labels& labels = {}, const Options& options = {}) const;
  absl::StatusOr<Group> Count(const Labels& labels = {}, const Options& options = {}) const;
  absl::StatusOr<Group> Any(const Labels& labels = {}, const Options& options = {}) const;
  absl::StatusOr<Group> All(const Labels& labels = {}, const Options& options = {}) const;

  // By a one-dimensional variable, or by a part of a time: "time.month", and likewise year, season,
  // quarter, day, dayofyear and hour.
  absl::StatusOr<GroupedDataset> GroupBy(const std::string& key) const;

  // A chain as typed in Python, such as ".sel(lat=slice(35, 60)).mean('time')['t'][0]".
  absl::StatusOr<Node> Select(std::string_view text, const Selection::ArrayLoader& load = {}) const;

  // Adds a dataset to the end of every array that has the label, as one operation, in this group's
  // types, packing and epoch. Its other variables must be the group's. Steps that the group has
  // already, by their coordinate, are not added again, and must have the stored values. An array
  // without the label is one step. See also appender.h.
  absl::Status Append(const Group& dataset, const std::string& label) const;

 private:
  std::shared_ptr<const GroupSource> source_;
};

// What Group::GroupBy gives. A reduction has the distinct keys, in rising order, as a coordinate.
class GroupedDataset {
 public:
  using Options = DatasetReduceOptions;

  // That of the dimension that is grouped.
  const std::string& label() const { return label_; }

  absl::StatusOr<Group> Reduce(Statistic statistic, const Options& options = {}) const;
  absl::StatusOr<Group> Sum(const Options& options = {}) const;
  absl::StatusOr<Group> Mean(const Options& options = {}) const;
  absl::StatusOr<Group> Var(const Options& options = {}) const;
  absl::StatusOr<Group> Std(const Options& options = {}) const;
  absl::StatusOr<Group> Min(const Options& options = {}) const;
  absl::StatusOr<Group> Max(const Options& options = {}) const;
  absl::StatusOr<Group> Count(const Options& options = {}) const;
  absl::StatusOr<Group> Any(const Options& options = {}) const;
  absl::StatusOr<Group> All(const Options& options = {}) const;

 private:
  friend class Group;
  GroupedDataset(Group group, std::string label, View keys, Array codes)
      : group_(std::move(group)),
        label_(std::move(label)),
        keys_(std::move(keys)),
        codes_(std::move(codes)) {}

  Group group_;
  std::string label_;
  View keys_;    // Its label is the new dimension's.
  Array codes_;  // For each position along the label, that of its key.
};

struct Node {
  // Each fails if the node is of the other kind.
  absl::StatusOr<View> ToArray() const;
  absl::StatusOr<Group> ToGroup() const;

  std::variant<View, Group> value;
};

}  // namespace ixform
