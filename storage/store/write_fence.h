// Keeps the objects of a stalled writer out of an array that has replaced its own.
//
// No store can check the array and store an object in one step. So it first pins the key, by a lock
// or by a condition on its version, then calls Check, and then stores. That can replace nothing of
// a later array, but it can fill a key that is absent there. So after making a new object it asks
// IsOutlived, and if so removes the object, unless another writer has replaced that.

#pragma once

#include "absl/status/status.h"

namespace ixform::internal {

class WriteFence {
 public:
  class Watcher {
   public:
    virtual ~Watcher() = default;

    // Fails if the array's replacement may have begun to erase.
    virtual absl::Status CheckNotReplaced() const = 0;

    // True only if the array is known to be gone.
    virtual bool IsGone() const = 0;
  };

  // While it lives, it holds for this thread's calls of Store::Update.
  explicit WriteFence(const Watcher& watcher);
  WriteFence(const WriteFence&) = delete;
  WriteFence& operator=(const WriteFence&) = delete;
  ~WriteFence();

  static bool IsUp();
  static absl::Status Check();
  static bool IsOutlived();

 private:
  const Watcher* const outer_;
};

}  // namespace ixform::internal
