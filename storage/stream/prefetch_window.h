// Items that are read in the background as one batch, and can be taken as each is complete.

#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "ixform/storage/future.h"
#include "ixform/storage/view.h"

namespace ixform::internal {

class PrefetchWindow {
 public:
  using Item = std::vector<View>;

  // The chunks that it works on at once take at most `chunk_memory`.
  static std::shared_ptr<PrefetchWindow> Start(std::vector<Item> items, Index chunk_memory);

  explicit PrefetchWindow(std::vector<Item> items);

  // Waits for an item's arrays. There are none if the batch failed first, which may be the fault of
  // another item. The error is that of an InterruptScope.
  absl::StatusOr<std::optional<std::vector<Array>>> Take(size_t item);

  const Future<void>& future() const { return *future_; }

 private:
  class Watcher;

  absl::Status Allocate();
  absl::Status Read();
  void Report(size_t item, Index elements);
  void Wake();

  const std::vector<Item> items_;
  std::optional<Future<void>> future_;

  // An item's arrays are the batch's until none of its elements is missing.
  std::vector<std::vector<Array>> arrays_;
  std::vector<std::atomic<Index>> missing_;

  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace ixform::internal
