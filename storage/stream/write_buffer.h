// What a Writer does: it gathers writes by object, and stores objects in background tasks.

#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/future.h"
#include "ixform/storage/stream/gathered_object.h"

namespace ixform::internal {

class WriteBuffer {
 public:
  WriteBuffer(std::shared_ptr<const Source> source, Index memory)
      : source_(std::move(source)), memory_(memory) {}

  absl::Status Add(absl::Span<const Transfer> transfers);
  absl::Status Close();
  void Abandon();

 private:
  using Key = std::pair<const Source*, RankVector<Index>>;
  using Objects = std::map<Key, GatheredObject>;

  struct Batch {
    Future<void> stored;
    std::vector<Key> keys;  // Sorted.
    Index bytes;
  };

  absl::Status CheckProcess() const;
  absl::Status Gather(const Source& leaf, const Transfer& transfer);
  absl::Status WriteThrough(const Key& key, const Transfer& local);
  absl::Status MakeRoom(Index bytes);
  void MarkLargestAsReady();
  void MarkAsReady(Objects::iterator object);
  void StartBatch();
  absl::Status FinishOldestBatch();
  absl::Status FinishAllBatches();

  const std::shared_ptr<const Source> source_;
  const Index memory_;
  const int generation_ = ForkGeneration();

  std::mutex mutex_;
  Objects gathering_;
  Objects ready_;  // For the next batch.
  std::deque<Batch> batches_;
  Index held_bytes_ = 0;  // In all three.
  Index ready_bytes_ = 0;
  absl::Status failure_;
  bool is_closed_ = false;
};

}  // namespace ixform::internal
