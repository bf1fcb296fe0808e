// Reads ahead of a loop, in order and within a budget of memory.
//
//   Prefetcher ahead;
//   for (Index step = 0; step < steps; ++step) {
//     while (ahead.wants_more()) ahead.Add({images.Select(rows).value(), ...});
//     absl::StatusOr<std::vector<Array>> batch = ahead.Next();
//   }

#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/view.h"

namespace ixform {

// The items that fit in its memory are read as one batch, so a chunk that several of them need is
// fetched and decoded once. The next batch starts when half of the memory is free again.
//
// One thread uses it at a time. It goes on working in a forked child.
class Prefetcher {
 public:
  // `memory` bounds the results that have not been taken yet, though one item is always allowed.
  explicit Prefetcher(Index memory = Index{256} << 20);
  Prefetcher(Prefetcher&&) noexcept;
  Prefetcher& operator=(Prefetcher&&) noexcept;

  // Cancels the reads, and waits for them to stop.
  ~Prefetcher();

  // Whether the next batch has room. Items that are added beyond it just wait for their turn.
  bool wants_more() const;

  // `other_bytes` is what the caller keeps beside the item, which counts towards the memory.
  void Add(std::vector<View> item, Index other_bytes = 0);

  // Whether every item has been taken.
  bool empty() const;

  // Takes the oldest item: an array for each of its views, or the error of reading them. If an
  // InterruptScope ends the wait, the item stays.
  absl::StatusOr<std::vector<Array>> Next();

 private:
  class Queue;
  std::unique_ptr<Queue> queue_;
};

}  // namespace ixform
