// An HDF5 file by its place. It stays open between uses, and is opened again when it has changed.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "ixform/storage/context.h"
#include "ixform/storage/hdf5/snapshot.h"

namespace ixform::internal::hdf5 {

// How many files of a process stay open. The one that was used longest ago is closed first.
inline constexpr size_t kMostOpenFiles = 32;

// It is thread-safe. Its callers do not hold the library's lock.
class File {
 public:
  using Work = absl::FunctionRef<absl::Status(const std::shared_ptr<Snapshot>&)>;

  explicit File(ixform::File place);
  File(const File&) = delete;
  ~File() { Close(); }

  // Starts from a handle that the caller has just opened.
  absl::Status Adopt(std::shared_ptr<const Handle> handle);

  // A path or URL.
  const std::string& location() const { return place_.location(); }
  std::string identity() const { return place_.identity(); }

  // Runs `work` on the current version. If the file turns out to have changed before the work was
  // done, the work runs again on the new one.
  absl::Status Use(Work work);

  // For work that cannot be repeated: it looks for a change first, and a later one is an error.
  absl::Status UseOnce(Work work);

  // Like Use, but it spends no round trip on asking a server whether the open version is current.
  absl::Status Browse(Work work);

  // Another file that this one names, where libhdf5 would look for it. NotFound if it is missing.
  absl::StatusOr<OpenedFile> Beside(const std::string& name, const Context& context) const;

  // Lets go of the open version, until the file is used again.
  void Close();

 private:
  absl::Status Attempt(Work work, bool asks_server);
  absl::StatusOr<std::shared_ptr<Snapshot>> OpenSnapshot() const;
  absl::StatusOr<bool> IsCurrent(const Snapshot& snapshot) const;
  bool HasHeld(const Snapshot& snapshot, const absl::Status& outcome) const;

  const ixform::File place_;
  const std::string key_among_open_;
};

}  // namespace ixform::internal::hdf5
