// What Open can read, and the resources that reads and writes may use.
//
//   Context context;  // Knows Zarr in a directory. FullContext() also knows HDF5, URLs and zip.
//   context.AddCodec("jpegxl", MakeJpegXl);
//   absl::StatusOr<View> image = Open("image.zarr", context);
//
// A view keeps the context as it was when the view was opened. Copies share the cache and the
// budgets of threads and bytes, until one is given its own. So do all default contexts.
//
// A context owns the functions that it is given, and keeps them until its last copy and the last
// view opened with it are gone, which may happen on any thread. It calls them from several threads
// at once, with no lock held, so they may open and read other arrays. What they throw becomes a
// status. References passed to them last only for the call. One Context object may be read by
// several threads, but not while it is being changed.

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/codec.h"
#include "ixform/storage/file.h"
#include "ixform/storage/store.h"

namespace ixform {

struct Recipe;

namespace internal {
struct ContextState;
}  // namespace internal

// Opens the store whose root is at `url`.
using StoreOpener = std::function<absl::StatusOr<std::shared_ptr<Store>>(const std::string& url)>;

// Makes again what a Source or GroupSource describes by a recipe of one kind. See recipe.h.
using Remaker = std::function<absl::StatusOr<Node>(const Recipe&, const Context&)>;

class Context {
 public:
  Context();

  // Each replaces any of that name. A codec also serves the name with "numcodecs." in front.
  void AddCodec(const std::string& name, CodecFactory factory);
  void AddStore(const std::string& url_scheme, StoreOpener opener);
  void AddFormat(const std::string& name, FileFormat format);
  void AddKind(const std::string& kind, Remaker remaker);

  // Adds a codec with all that is known about it. The other form replaces only the factory.
  void AddCodec(const std::string& name, CodecDefinition definition);

  // It is asked for the codecs that the context lacks. By default there is none.
  void set_codec_finder(CodecFinder finder);

  // How many threads decode or encode at once, in all operations together, callers included.
  // Threads that wait for I/O do not count. By default, one for each core that the process's
  // affinity and its cgroup's quota allow.
  int threads() const;
  void set_threads(int threads);

  // Bounds the memory of the chunks that all operations work on at once, though one chunk is
  // always allowed. By default 1 GiB.
  Index bytes_in_flight() const;
  void set_bytes_in_flight(Index bytes);

  // Starts a new cache of decoded chunks, or with 0, the default, has none. It sees the writes of
  // views that use it, and no others.
  void set_cache_bytes(Index bytes);

  // Further folders and URL prefixes that links and files may lead to. By default, none.
  const std::vector<std::string>& trusted() const;
  void set_trusted(std::vector<std::string> places);

  const internal::ContextState& internal_state() const { return *state_; }

  // What a front end keeps alive for as long as any copy of this context.
  std::shared_ptr<const void> internal_owner;

 private:
  internal::ContextState& Edit();

  std::shared_ptr<const internal::ContextState> state_;
};

}  // namespace ixform
