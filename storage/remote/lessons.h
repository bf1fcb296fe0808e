// What servers have taught one context. Its stores share it, and no other context sees it.

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/lru_cache.h"
#include "ixform/storage/context/io_lock.h"
#include "ixform/storage/remote.h"
#include "ixform/storage/remote/link.h"
#include "ixform/storage/remote/logins.h"

namespace ixform::internal {

// A string that threads may read and replace at once.
class SharedText {
 public:
  std::string Get() const {
    const std::scoped_lock lock(mutex_);
    return text_;
  }
  void Set(std::string text) {
    const std::scoped_lock lock(mutex_);
    text_ = std::move(text);
  }

 private:
  mutable ForkSafeMutex mutex_;
  std::string text_;
};

// What a server does with the condition of a request.
enum class ConditionSupport : std::uint8_t { kUnknown, kHonoured, kIgnored, kRefused };

struct BucketLessons {
  SharedText region;  // Empty until a reply has named it.
  std::atomic<ConditionSupport> puts = ConditionSupport::kUnknown;
  std::atomic<ConditionSupport> deletes = ConditionSupport::kUnknown;
  std::atomic<ConditionSupport> completions = ConditionSupport::kUnknown;  // Of multipart uploads.
  std::atomic<bool> wants_bare_tags = false;  // Ceph matches an entity tag only without its quotes.
  IoLock probing;
};

class Lessons {
 public:
  // `bucket` includes its endpoint.
  std::shared_ptr<BucketLessons> About(const std::string& bucket) { return Get(buckets_, bucket); }
  std::shared_ptr<Link> LinkTo(std::string_view origin) { return Get(links_, std::string(origin)); }

  CookieJar cookies;
  std::atomic<bool> amazon_has_refused = false;  // An anonymous request.

 private:
  template <class T>
  static std::shared_ptr<T> Get(LruCache<T>& cache, const std::string& key) {
    std::shared_ptr<T> known = cache.Find(key);
    if (!known) cache.Put(key, known = std::make_shared<T>(), 1);
    return known;
  }

  LruCache<BucketLessons> buckets_{1024};
  LruCache<Link> links_{256};
};

// All that a store takes from its context.
struct RemoteSetup {
  RemoteOptions options;
  std::shared_ptr<Lessons> lessons;
};

}  // namespace ixform::internal
