#include "ixform/storage/remote/link.h"

#include <algorithm>

#include "ixform/storage/base/wait.h"

namespace ixform::internal {
namespace {

// A smaller burst says more about the latency than about the bandwidth.
constexpr Index kTellingBytes = Index{512} << 10;
constexpr Seconds kLongestBurst{2};

double BytesInRoundTrip(const LinkSpeed& speed) {
  constexpr double kUsualBandwidth = 100e6;
  return speed.latency * (speed.bandwidth > 0 ? speed.bandwidth : kUsualBandwidth);
}

}  // namespace

Index LinkSpeed::MergeGap(int requests_in_flight) const {
  // Requests wait side by side, so one more costs only its share of a round trip. The least gap
  // stands for what it costs the two ends.
  return static_cast<Index>(
      std::clamp<double>(BytesInRoundTrip(*this) / requests_in_flight, 16 << 10, 2 << 20));
}

Index LinkSpeed::LongestRange() const {
  return static_cast<Index>(std::clamp<double>(BytesInRoundTrip(*this), 4 << 20, 16 << 20));
}

void Link::Record(Time start, Time end, Seconds latency, Index bytes) {
  const std::scoped_lock lock(mutex_);
  // Queues only ever add to a wait and take from a rate. So a better figure is believed at once,
  // and a worse one slowly. A request that came behind others says nothing worse about the latency:
  // believing it would merge more gaps, whose bytes would lengthen the queue again.
  const double wait = std::max(latency.count(), 1e-6);
  const bool is_first = start > burst_end_;
  const double most = speed_.latency * (is_first ? 1.1 : 1);
  speed_.latency = most > 0 ? std::min(wait, most) : wait;
  if (is_first || burst_end_ - burst_start_ > kLongestBurst) {
    if (burst_bytes_ >= kTellingBytes) speed_.bandwidth *= 0.9;
    burst_start_ = start;
    burst_bytes_ = 0;
  }
  burst_start_ = std::min(burst_start_, start);
  burst_end_ = std::max(burst_end_, end);
  burst_bytes_ += bytes;
  const double elapsed = Seconds(burst_end_ - burst_start_).count();
  if (burst_bytes_ < kTellingBytes || elapsed <= 0) return;
  const double flowing = std::max(elapsed - speed_.latency, elapsed / 8);
  speed_.bandwidth = std::max(speed_.bandwidth, static_cast<double>(burst_bytes_) / flowing);
}

LinkSpeed Link::speed() const {
  const std::scoped_lock lock(mutex_);
  return speed_;
}

}  // namespace ixform::internal
