// Tells stores which of their calls belong to one read. A store whose keys all come from one file,
// such as a zip, then checks that file's version once for the read, and not once for each key.

#pragma once

#include <chrono>
#include <optional>

#include "ixform/storage/base/job.h"

namespace ixform::internal {

// It applies to this thread, and to those that help it.
class ReadScope {
 public:
  using Clock = std::chrono::steady_clock;

  ReadScope() : outer_(ThisThread().inherited.read_start) {
    if (!Start()) ThisThread().inherited.read_start = Clock::now();
  }
  ReadScope(const ReadScope&) = delete;
  ReadScope& operator=(const ReadScope&) = delete;
  ~ReadScope() { ThisThread().inherited.read_start = outer_; }

  // Of the outermost.
  static std::optional<Clock::time_point> Start() {
    const Clock::time_point start = ThisThread().inherited.read_start;
    return start == Clock::time_point() ? std::nullopt : std::optional(start);
  }

 private:
  const Clock::time_point outer_;
};

}  // namespace ixform::internal
