// Lets all who open one version of a file share what was made from it, such as its parsed index.

#pragma once

#include <algorithm>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ixform/storage/base/lru_cache.h"
#include "ixform/storage/store.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

// A value is shared while it is in use. The latest ones are kept beyond that, for programs that
// open a file once for each task. It is thread-safe.
template <typename T>
class SharedByVersion {
 public:
  using Value = std::shared_ptr<const T>;

  // `weigh` gives a value's part of `most_kept`.
  SharedByVersion(Index most_kept, Index (*weigh)(const T&)) : weigh_(weigh), kept_(most_kept) {}

  absl::StatusOr<Value> Get(const std::string& identity, const Handle& file,
                            absl::FunctionRef<absl::StatusOr<Value>()> make) {
    const std::string version = file.settled_version();
    if (version.empty()) return make();
    const std::string key = absl::StrCat(version, "\n", identity);
    const std::shared_ptr<Weak> known = in_use_.Find(key);
    if (Value value = known ? known->lock() : nullptr) return value;
    IXFORM_ASSIGN_OR_RETURN(Value made, make());
    in_use_.Put(key, std::make_shared<Weak>(made), 1);
    // By the file alone, so that it displaces the version before.
    kept_.Put(identity, made, std::max(weigh_(*made), kept_.budget() / kMostKept));
    return made;
  }

 private:
  using Weak = std::weak_ptr<const T>;

  static constexpr Index kMostKept = 16;
  static constexpr Index kMostInUse = 1024;

  Index (*const weigh_)(const T&);
  LruCache<const T> kept_;
  LruCache<Weak> in_use_{kMostInUse};
};

}  // namespace ixform::internal
