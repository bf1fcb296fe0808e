// Keeps the objects of a stalled writer out of an array that is no longer its own.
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

    // Fails if another may have begun to erase the array's objects.
    virtual absl::Status CheckBeforeStoring() const = 0;

    // Fails only if the array is known to be another's by now.
    virtual absl::Status CheckAfterStoring() const = 0;
  };

  // While it lives, it holds for this thread's calls of Store::Update.
  explicit WriteFence(const Watcher& watcher, bool expects_absent = false);
  WriteFence(const WriteFence&) = delete;
  WriteFence& operator=(const WriteFence&) = delete;
  ~WriteFence();

  // The result of an update, which has failed if it was outlived.
  absl::Status Outcome(const absl::Status& updated) const { return end_.ok() ? updated : end_; }

  // For stores.
  static bool IsUp();
  static bool ExpectsAbsent();
  static absl::Status Check();
  static bool IsOutlived();

 private:
  const Watcher& watcher_;
  const bool expects_absent_;
  WriteFence* const outer_;
  absl::Status end_;
};

}  // namespace ixform::internal
