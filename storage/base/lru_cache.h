// The one bounded cache. The least recently used values go first.
//
//   LruCache<Directory> cache(32 << 20);
//   if (auto known = cache.Find(key)) return known;
//   cache.Put(key, directory, bytes);

#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "ixform/storage/base/fork.h"
#include "ixform/transform/index.h"

namespace ixform::internal {

// For a cache that another lock guards.
struct NoMutex {
  void lock() {}
  void unlock() {}
};

// It is thread-safe, and destroys values outside its lock.
template <class T, class Mutex = ForkSafeMutex>
class LruCache {
 public:
  using Value = std::shared_ptr<T>;

  // In whatever unit the weights have.
  explicit LruCache(Index budget) : budget_(budget) {}

  Index budget() const { return budget_; }

  // Null if there is none.
  Value Find(std::string_view key) {
    const std::scoped_lock lock(mutex_);
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return found->second->value;
  }

  // Counts the calls of ErasePrefix.
  Index generation() const { return generation_; }

  // Replaces what the key held. A value that outweighs the budget is not kept. Nor is one whose
  // `generation`, taken before it was fetched, has passed.
  void Put(std::string key, Value value, Index weight, std::optional<Index> generation = {}) {
    Entries dropped;
    const std::scoped_lock lock(mutex_);
    if (generation && *generation != generation_) return;
    if (const auto old = places_.find(key); old != places_.end()) Drop(old, dropped);
    if (weight > budget_) return;
    while (weight_ + weight > budget_) Drop(places_.find(entries_.front().key), dropped);
    entries_.push_back({std::move(key), std::move(value), weight});
    places_.emplace(entries_.back().key, std::prev(entries_.end()));
    weight_ += weight;
  }

  void Erase(std::string_view key) {
    Entries dropped;
    const std::scoped_lock lock(mutex_);
    if (const auto found = places_.find(key); found != places_.end()) Drop(found, dropped);
  }

  void ErasePrefix(std::string_view prefix) {
    Entries dropped;
    const std::scoped_lock lock(mutex_);
    ++generation_;
    auto at = places_.lower_bound(prefix);
    while (at != places_.end() && at->first.starts_with(prefix)) at = Drop(at, dropped);
  }

 private:
  struct Entry {
    std::string key;
    Value value;
    Index weight;
  };
  using Entries = std::list<Entry>;
  using Places = std::map<std::string_view, typename Entries::iterator>;

  typename Places::iterator Drop(typename Places::iterator place, Entries& dropped) {
    weight_ -= place->second->weight;
    dropped.splice(dropped.end(), entries_, place->second);
    return places_.erase(place);
  }

  const Index budget_;
  Mutex mutex_;
  Entries entries_;  // The oldest first.
  Places places_;
  Index weight_ = 0;
  std::atomic<Index> generation_ = 0;
};

}  // namespace ixform::internal
