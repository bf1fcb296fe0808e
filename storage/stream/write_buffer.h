// What a Writer does: it gathers writes by object, and stores objects in background tasks.

#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/lost_writes.h"
#include "ixform/storage/future.h"
#include "ixform/storage/stream/gathered_object.h"
#include "ixform/storage/view/pending_writes.h"
#include "ixform/storage/view/write_order.h"

namespace ixform::internal {

class WriteBuffer final : public WriteHolder {
 public:
  static std::shared_ptr<WriteBuffer> Make(std::shared_ptr<const Source> source, Index memory);

  WriteBuffer(std::shared_ptr<const Source> source, Index memory)
      : source_(std::move(source)), memory_(memory) {}

  absl::Status Add(absl::Span<const Transfer> transfers);
  bool IsBehind(const Source& source) const override { return &source == front_; }
  absl::Status Release(const Reach& reach) override;

  // Each stores all that is held, and waits for it.
  absl::Status Flush();
  absl::Status Close();
  void CloseUnasked();

  void Abandon();

  // The source whose writes come here.
  void set_front(const Source* front) { front_ = front; }

 private:
  using Key = std::pair<const Source*, RankVector<Index>>;
  using Objects = std::map<Key, GatheredObject>;

  struct Batch {
    Future<void> stored;
    std::vector<Key> keys;  // Sorted.
    Index bytes;
  };

  absl::Status Locked(absl::FunctionRef<absl::Status()> work);
  absl::Status Told(absl::Status status);
  absl::Status AddLocked(absl::Span<const Transfer> transfers);
  absl::Status StoreAll();
  void StoreAllUnasked();
  absl::Status Gather(const Source& leaf, const Transfer& transfer);
  absl::Status WriteUncopied(const Key& key, const Transfer& local);
  absl::Status MakeRoom(Index bytes);
  void MarkLargestAsReady();
  void MarkAsReady(Objects::iterator object);
  void StartBatch();
  absl::Status FinishOldestBatch();
  absl::Status FinishAllBatches();

  const std::shared_ptr<const Source> source_;
  const Index memory_;
  const int generation_ = ForkGeneration();

  std::atomic<const Source*> front_ = nullptr;
  std::function<void()> flush_at_exit_;

  std::mutex mutex_;
  std::atomic<std::thread::id> mutex_holder_;
  WriteRouter router_;
  std::map<const Source*, std::string> places_;  // Of all that it has gathered for.
  Objects gathering_;
  Objects ready_;  // For the next batch.
  std::deque<Batch> batches_;
  Index held_bytes_ = 0;  // In all three.
  Index ready_bytes_ = 0;
  absl::Status failure_;
  UnheardFailure unheard_;
  bool is_closed_ = false;
};

}  // namespace ixform::internal
