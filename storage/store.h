// Where bytes are kept, under keys such as "temperature/c/3/0". Implement Store to read Zarr from
// a new kind of place; only `location` and `Open` are required.
//
// Ownership: views, groups and running operations share a store, and the last of them destroys it,
// on any thread. A handle belongs to its caller and may outlive the store, so it must keep alive
// whatever it needs. No argument outlives the call that it is passed to.
//
// Threads: every method of a store or a handle is called from several threads at once, and may
// block. One that waits for long should ask InterruptScope::Check(). An exception becomes an error.
//
// Calling back in: a method may use other stores and views. An `Updater` may call `Open` and `List`
// on the store that runs it, and may `Update` other keys, so hold no lock on the whole store then.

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

  // Differs whenever the contents under one key may differ, as an ETag does. Empty if unknown, and
  // then nothing that was learnt about the object is kept.
  virtual std::string version() const { return ""; }

  // False if the object changed so lately that a further change could leave the version as it is,
  // as with a file system's coarse clock. Then too, nothing that was learnt is kept.
  virtual bool is_settled() const { return true; }

  // The version under which what is learnt from this handle may be kept. Empty if there is none.
  std::string settled_version() const { return is_settled() ? version() : ""; }

  // Not for users. Whether a call of Read is known to cost no round trip, and the descriptor of the
  // local file that is the whole object, or -1.
  virtual bool internal_is_near() const { return false; }
  virtual int internal_descriptor() const { return -1; }
};

class Store {
 public:
  struct Traits {
    // How many requests it wants in flight. 0 means one for each thread of the context.
    int requests_in_flight = 0;

    // Ranges with at most this many bytes between them are cheaper to read as one.
    Index merge_gap = 4096;

    // False if `Update` can never succeed, so that a write is refused before any of it is done.
    bool writable = true;

    // As observed so far, in seconds and in bytes a second. 0 if unknown.
    double latency = 0;
    double bandwidth = 0;

    // Whether others see no write until the user commits it, as in Icechunk. Such a store is given
    // only Zarr's own keys, and an array's metadata before its chunks.
    bool is_transactional = false;

    // Whether only this process sees it, as in memory. A forked child has a copy of its own.
    bool is_private = false;

    // False if a delete may erase what another writer has just stored. CheckExclusion finds it out.
    bool deletes_exclusively = true;

    // Whether its objects are files of this machine, which others may reach by their paths.
    bool is_in_directory = false;
  };

  // The new contents of an object, in parts to be joined. No value deletes it.
  using Contents = std::optional<std::vector<std::string>>;

  // Makes the new contents from the current version, which is null if there is none.
  using Updater = absl::FunctionRef<absl::StatusOr<Contents>(const Handle* current)>;

  static constexpr ByteRange kWholeObject{0, std::numeric_limits<Index>::max()};

  Store();
  Store(const Store&) : Store() {}
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  // A path or URL for messages and for opening the store again. It holds no credentials.
  virtual std::string location() const = 0;

  virtual Traits traits() const { return {}; }

  // Returns null if, and only if, the key does not exist. `first_read` is what will be read first,
  // so that one round trip can serve both. A negative offset counts from the end.
  virtual absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                                       ByteRange first_read) const = 0;

  // The version that Open would give now, or nothing if the key does not exist. By default it opens
  // the object.
  virtual absl::StatusOr<std::optional<std::string>> FindVersion(std::string_view key) const;

  // The names directly below `folder`, which is empty or ends with a slash, as folders' names do.
  virtual absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const;

  // Replaces or deletes an object atomically, with no other writer's change lost in between. It
  // may call `update` more than once. Unless `needs_current`, it may pass null to it.
  virtual absl::Status Update(std::string_view key, bool needs_current, Updater update);

  // Fails, with the reason, if `Update` cannot keep the writers of `folder` apart, as on a server
  // that ignores conditions. Only whole objects are then written. It may ask the server, once.
  virtual absl::Status CheckExclusion(std::string_view folder);

  // Equal for two stores only if they hold the same objects. It may include what `location` leaves
  // out, such as a query or an endpoint, and so it never appears in a message. By default no two
  // stores share one, so override it if several of yours can reach the same objects.
  virtual std::string identity() const;

  // Puts an object under another key, replacing what is there. After a failure it is whole under
  // one key or both. By default it is read, stored and deleted.
  virtual absl::Status Move(std::string_view from, std::string_view to);

  // Removes what is left of `folder` once its objects are deleted, such as empty directories. It
  // never removes an object. By default it does nothing.
  virtual absl::Status Prune(std::string_view folder);

 private:
  const Index serial_;
};

// An empty store in memory.
std::shared_ptr<Store> MakeMemoryStore();

// The files below a directory, which need not exist yet. With `sync`, a write is on the disk when
// it returns. Links that lead out of the directory are refused, unless into a `trusted` folder.
absl::StatusOr<std::shared_ptr<Store>> OpenFileStore(std::string_view directory, bool sync = true,
                                                     const std::vector<std::string>& trusted = {});

}  // namespace ixform
