// What Open can read, and the resources that reads and writes may use.
//
//   Context context;  // Knows Zarr in a directory. FullContext() also knows HDF5, URLs and zip.
//   context.AddCodec("jpegxl", MakeJpegXl);
//   absl::StatusOr<View> image = Open("image.zarr", context);
//
// A view keeps the context as it was when the view was opened. Copies share the cache.

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/codec.h"
#include "ixform/storage/store.h"

namespace ixform {

class Context;
struct Node;
struct OpenOptions;

namespace internal {
class ChunkCache;
struct ContextState;
}  // namespace internal

// Opens the store whose root is at `url`.
using StoreOpener = std::function<absl::StatusOr<std::shared_ptr<Store>>(const std::string& url)>;

// A kind of local file that holds arrays, which users name as "file/inner/path".
struct FileFormat {
  std::function<bool(const Handle& file)> recognizes;
  std::function<absl::StatusOr<Node>(const std::string& file, const std::string& inner_path,
                                     const Context&, const OpenOptions&)>
      open;
};

class Context {
 public:
  Context();

  // Each replaces any of that name. A codec also serves the name with "numcodecs." in front.
  void AddCodec(const std::string& name, CodecFactory factory);
  void AddStore(const std::string& url_scheme, StoreOpener opener);
  void AddFormat(const std::string& name, FileFormat format);

  // The threads that one operation uses, its caller's included. By default, one for each core.
  int threads() const;
  void set_threads(int threads);

  // Bounds the memory of the chunks that one operation works on at once, though it always takes
  // one. By default 1 GiB.
  Index bytes_in_flight() const;
  void set_bytes_in_flight(Index bytes);

  // Starts a new cache of decoded chunks, or with 0, the default, has none. It sees the writes of
  // views that use it, and no others.
  void set_cache_bytes(Index bytes);

  // Further folders and URL prefixes that links and references may lead to. By default, none.
  const std::vector<std::string>& trusted() const;
  void set_trusted(std::vector<std::string> places);

  const internal::ContextState& internal_state() const { return *state_; }
  internal::ChunkCache* internal_cache() const;

 private:
  internal::ContextState& Edit();

  std::shared_ptr<const internal::ContextState> state_;
};

}  // namespace ixform
