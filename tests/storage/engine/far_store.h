// A store in memory that behaves as a distant one does, and things to watch threads with.

#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "tests/storage/support.h"

namespace ixform::test {

// How many threads are inside something at once.
class Gauge {
 public:
  // Stays inside for long enough that others who are allowed in will overlap with this thread.
  void Visit();

  // From now on, visitors stay until so many have been inside at once, so that a budget that is not
  // used up shows.
  void Expect(int visitors) { expected_ = visitors; }

  int peak() const { return peak_; }

 private:
  std::atomic<int> inside_ = 0;
  std::atomic<int> peak_ = 0;
  std::atomic<int> expected_ = 0;
};

// Knows the codec "gauged", which changes nothing.
Context GaugeCodec(Gauge& gauge, int threads);

// Waits, as a good store does, until `condition` holds or the operation is told to stop. It gives
// up after some seconds, so that a broken promise fails a test and does not hang it.
absl::Status Await(const std::function<bool()>& condition);

// Opening fetches the first range, and each further stretch of bytes takes a request.
class FarStore : public Store {
 public:
  explicit FarStore(int requests_in_flight = 16) : requests_in_flight_(requests_in_flight) {}

  std::string location() const override { return base_->location(); }
  std::string identity() const override { return base_->identity(); }
  Traits traits() const override;
  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange first_read) const override;
  absl::StatusOr<std::vector<std::string>> List(std::string_view folder) const override {
    return base_->List(folder);
  }
  absl::Status Update(std::string_view key, bool needs_current, Updater update) override;

  void Reset() { requests = bytes = metadata_requests = 0; }

  mutable std::atomic<Index> metadata_requests = 0;

  // These concern chunks and shards alone. It is called before each request to read, with its
  // number since Reset.
  std::function<absl::Status(std::string_view key, Index number)> before_request;
  mutable std::atomic<Index> requests = 0;
  mutable std::atomic<Index> bytes = 0;

 private:
  class FarHandle;
  absl::Status Request(std::string_view key) const;
  void Send(Index size) const;

  const int requests_in_flight_;
  const std::shared_ptr<Store> base_ = MakeMemoryStore();
};

}  // namespace ixform::test
