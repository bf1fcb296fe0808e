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
  std::atomic<bool> wants_bare_tags = false;  // Ceph matches an entity tag only without its quotes.
  IoLock probing;
};

struct Lessons {
  // `bucket` includes its endpoint.
  std::shared_ptr<BucketLessons> About(const std::string& bucket) {
    std::shared_ptr<BucketLessons> known = buckets.Find(bucket);
    if (!known) buckets.Put(bucket, known = std::make_shared<BucketLessons>(), 1);
    return known;
  }

  CookieJar cookies;
  std::atomic<bool> amazon_has_refused = false;  // An anonymous request.
  LruCache<BucketLessons> buckets{1024};
};

// All that a store takes from its context.
struct RemoteSetup {
  RemoteOptions options;
  std::shared_ptr<Lessons> lessons;
};

}  // namespace ixform::internal
