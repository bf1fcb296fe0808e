// Where bytes are kept, under keys such as "temperature/c/3/0". Implement Store to read Zarr from
// a new kind of place; only `location` and `Open` are required.

#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ixform/storage/bytes.h"
#include "ixform/transform/index.h"

namespace ixform {

// Fills `into` with the bytes from `offset` on.
struct ReadRequest {
  Index offset;
  MutableBytes into;
};

// One version of one object, so that a shard's index and its data always agree. It is thread-safe.
class Handle {
 public:
  virtual ~Handle() = default;

  virtual Index size() const = 0;

  // Fills every request, each of which lies inside the object. If that version is gone, it returns
  // Aborted, and the reader starts again from Open.
  virtual absl::Status Read(absl::Span<const ReadRequest> requests) const = 0;

  // The whole object, if the handle happens to hold it in memory.
  virtual const std::byte* data() const { return nullptr; }
};

// All methods are called from several threads at once.
class Store {
 public:
  struct Traits {
    // How many requests it wants in flight. 0 means one for each thread of the context.
    int requests_in_flight = 0;

    // Ranges with at most this many bytes between them are cheaper to read as one.
    Index merge_gap = 4096;
  };

  // The new contents of an object, in parts to be joined. No value deletes it.
  using Contents = std::optional<std::vector<std::string>>;

  // Makes the new contents from the current version, which is null if there is none.
  using Updater = absl::FunctionRef<absl::StatusOr<Contents>(const Handle* current)>;

  static constexpr ByteRange kWholeObject{0, std::numeric_limits<Index>::max()};

  virtual ~Store() = default;

  // A path or URL for messages and for opening the store again. It holds no credentials.
  virtual std::string location() const = 0;

  virtual Traits traits() const { return {}; }

  // Returns null if, and only if, the key does not exist. `first_read` is what will be read first,
  // so that one round trip can serve both. A negative offset counts from the end.
  virtual absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                                       ByteRange first_read) const = 0;

  // The names directly below `folder`, which is empty or ends with a slash, as folders' names do.
  virtual absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const;

  // Replaces or deletes an object atomically, with no other writer's change lost in between. It
  // may call `update` more than once. Unless `needs_current`, it may pass null to it.
  virtual absl::Status Update(std::string_view key, bool needs_current, Updater update);
};

// An empty store in memory.
std::shared_ptr<Store> MakeMemoryStore();

// The files below a directory, which need not exist yet. With `sync`, a write is on the disk when
// it returns. Links that lead out of the directory are refused.
absl::StatusOr<std::shared_ptr<Store>> OpenFileStore(std::string_view directory, bool sync = true);

}  // namespace ixform
