// What the way to a server has been seen to do, and the sizes of request that suit it.

#pragma once

#include <chrono>

#include "ixform/storage/base/fork.h"
#include "ixform/transform/index.h"

namespace ixform::internal {

struct LinkSpeed {
  // Ranges with at most this many bytes between them are cheaper to fetch as one.
  Index MergeGap(int requests_in_flight) const;

  // A longer range arrives sooner over several connections.
  Index LongestRange() const;

  double latency = 0;    // Seconds, or 0 if unknown.
  double bandwidth = 0;  // Bytes a second over all connections, or 0 if unknown.
};

// It is thread-safe.
class Link {
 public:
  using Time = std::chrono::steady_clock::time_point;

  void Record(Time start, Time end, std::chrono::duration<double> latency, Index bytes);
  LinkSpeed speed() const;

 private:
  mutable ForkSafeMutex mutex_;
  LinkSpeed speed_;

  // The latest run of requests that overlapped in time.
  Time burst_start_;
  Time burst_end_;
  Index burst_bytes_ = 0;
};

}  // namespace ixform::internal
