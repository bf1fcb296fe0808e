// Lets all who open one version of a file share what was made from it, such as its parsed index.

#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/store.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

// A value is shared for as long as it is in use. The latest ones are kept beyond that, for programs
// that open a file once for each task. It is thread-safe.
template <typename T>
class SharedByVersion {
 public:
  using Value = std::shared_ptr<const T>;

  // `weigh` gives a value's part of `most_kept`.
  SharedByVersion(Index most_kept, Index (*weigh)(const T&))
      : most_kept_(most_kept), weigh_(weigh) {}

  absl::StatusOr<Value> Get(const std::string& identity, const Handle& file,
                            absl::FunctionRef<absl::StatusOr<Value>()> make) {
    const Key key(identity, file.version());
    if (key.second.empty()) return make();
    if (Value found = Find(key)) return found;
    IXFORM_ASSIGN_OR_RETURN(Value made, make());
    Add(key, made);
    return made;
  }

 private:
  using Key = std::pair<std::string, std::string>;

  static constexpr size_t kMostKept = 16;

  Value Find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = in_use_.find(key);
    return found == in_use_.end() ? nullptr : found->second.lock();
  }

  void Add(const Key& key, const Value& value) {
    std::vector<Value> dropped;  // Destroyed outside the lock.
    const std::scoped_lock lock(mutex_);
    if (in_use_.size() >= next_sweep_) {
      std::erase_if(in_use_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * in_use_.size() + kMostKept;
    }
    in_use_[key] = value;
    kept_.push_back(value);
    weight_ += weigh_(*value);
    while (weight_ > most_kept_ || kept_.size() > kMostKept) {
      weight_ -= weigh_(*kept_.front());
      dropped.push_back(std::move(kept_.front()));
      kept_.pop_front();
    }
  }

  const Index most_kept_;
  Index (*const weigh_)(const T&);

  ForkSafeMutex mutex_;
  std::map<Key, std::weak_ptr<const T>> in_use_;
  size_t next_sweep_ = kMostKept;
  std::deque<Value> kept_;
  Index weight_ = 0;
};

}  // namespace ixform::internal
