// What a group looks at. A format of your own implements GroupSource for its groups.
//
// Groups share a source, and the last of them destroys it, on any thread. What `info` returns must
// stay as it is. Every method is called from several threads at once, and an exception becomes an
// error.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/attributes.h"
#include "ixform/storage/view.h"

namespace ixform {

class Group;
struct CreateOptions;
struct Node;

struct GroupInfo {
  std::string format;
  std::string location;  // Empty if it has none. It holds no credentials.
  Attributes attributes;
  std::shared_ptr<const Access> access;  // As a source's.

  // Whether it follows netCDF's model, in which dimensions are shared and strings are text.
  bool is_netcdf = false;

  std::string identity;  // As Source::identity. It never appears in a message.
  std::string version;   // Changes whenever any member may, as a file's does. Empty if unknown.
};

// What one array of a group is to grow by.
struct MemberAppend {
  std::string path;  // From the group.
  View values;       // Of the stored type, and of the array's shape except along `axis`.
  int axis = 0;
  Index length = 0;  // What the array must have along `axis` beforehand.
};

// How a format changes one of its groups. See Group for the meanings.
class GroupEditor {
 public:
  virtual ~GroupEditor() = default;

  virtual absl::StatusOr<Group> CreateGroup(const std::string& path,
                                            const nlohmann::json& attributes) const = 0;
  virtual absl::StatusOr<View> CreateArray(const std::string& path, IndexSpan shape,
                                           const DataType& dtype,
                                           const CreateOptions& options) const = 0;

  // Returns the group as it is afterwards.
  virtual absl::StatusOr<Group> UpdateAttributes(const nlohmann::json& changes) const = 0;
  virtual absl::Status Consolidate() const = 0;

  // Grows several arrays as one operation, copying the values as they are, in bounded memory. If an
  // array has another length than is expected, nothing changes, and the result is Aborted. After a
  // failure or a crash, the consolidated metadata shows all of the arrays old or all of them new,
  // and opening the group for writing finishes or undoes the work.
  virtual absl::Status Append(absl::Span<const MemberAppend> members) const = 0;
};

class GroupSource {
 public:
  virtual ~GroupSource() = default;

  virtual const GroupInfo& info() const = 0;

  // The names of the arrays and groups that are stored directly below, sorted.
  virtual absl::StatusOr<std::vector<std::string>> ListMembers() const = 0;

  // Those that a dataset has, in the file's order: in netCDF-4, without its bookkeeping.
  virtual absl::StatusOr<std::vector<std::string>> ListVariables() const { return ListMembers(); }

  // Opens a member, or something further below. One that is not there is NotFound.
  virtual absl::StatusOr<Node> Open(const std::string& path) const = 0;

  // Null if the group is read-only, as it is by default. It lives as long as the source.
  virtual const GroupEditor* editor() const { return nullptr; }

  // Lets go of the files that it keeps open, until it or its arrays are used again.
  virtual void Close() const {}

  // By default a group with a location is "stored" there.
  virtual Recipe Describe() const;
};

}  // namespace ixform
