#include "ixform/storage/stream/prefetch_window.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>

#include "ixform/storage/base/memory_limit.h"
#include "ixform/storage/base/observer.h"
#include "ixform/storage/base/task.h"
#include "ixform/storage/base/wait.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// For each leaf, the item of each of its transfers.
using Owners = std::vector<std::vector<size_t>>;

// What passes through a sink is known to be right only when the whole read has ended.
bool HasSinks(const Leaves& leaves) {
  return std::ranges::any_of(leaves.all(), [](const Leaves::Leaf& leaf) {
    return std::ranges::any_of(leaf.transfers, [](const Transfer& transfer) {
      return transfer.memory.internal_sink != nullptr;
    });
  });
}

}  // namespace

// Counts the elements of each item down while the leaves are read.
class PrefetchWindow::Watcher final : public Observer {
 public:
  Watcher(PrefetchWindow& window, const Leaves& leaves, const Owners& owners) : window_(window) {
    for (size_t i = 0; i < owners.size(); ++i) {
      const auto& [source, transfers] = leaves.all()[i];
      Watched& watched = watched_[source];
      watched.transfers = transfers;
      for (size_t t = 0; t < transfers.size(); ++t) {
        const Index count = SaturatingProduct(transfers[t].source.domain().shape());
        watched.parts.emplace_back(owners[i][t], count);
        window_.missing_[owners[i][t]] += count;
      }
    }
  }

 private:
  struct Part {
    Part(size_t item, Index count) : item(item), missing(count) {}

    const size_t item;
    std::atomic<Index> missing;
  };
  struct Watched {
    absl::Span<const Transfer> transfers;
    std::deque<Part> parts;  // One for each.
  };

  // Null for the reads that sources and codecs make on their own account.
  Watched* Find(const Source& source, const Transfer* transfer) {
    const auto found = watched_.find(&source);
    if (found == watched_.end()) return nullptr;
    const absl::Span<const Transfer> all = found->second.transfers;
    const bool is_ours = !std::less()(transfer, all.begin()) && std::less()(transfer, all.end());
    return is_ours ? &found->second : nullptr;
  }

  void OnRead(const Source& source, const Transfer& transfer, Index elements) override {
    Watched* const watched = Find(source, &transfer);
    if (watched == nullptr) return;
    Part& part = watched->parts[&transfer - watched->transfers.data()];
    part.missing -= elements;
    window_.Report(part.item, elements);
  }

  void OnFinished(const Source& source, const Transfer* transfers) override {
    Watched* const watched = Find(source, transfers);
    if (watched == nullptr) return;
    for (Part& part : watched->parts) window_.Report(part.item, part.missing.exchange(0));
  }

  PrefetchWindow& window_;
  std::map<const Source*, Watched> watched_;
};

PrefetchWindow::PrefetchWindow(std::vector<Item> items)
    : items_(std::move(items)), arrays_(items_.size()), missing_(items_.size()) {
  // This stands for the planning.
  for (std::atomic<Index>& count : missing_) count = 1;
}

std::shared_ptr<PrefetchWindow> PrefetchWindow::Start(std::vector<Item> items, Index chunk_memory) {
  const auto window = std::make_shared<PrefetchWindow>(std::move(items));
  // On the caller's thread, since malloc keeps freed memory apart for each thread that took it.
  const absl::Status allocated = window->Allocate();
  const auto read = [window, chunk_memory, allocated]() -> absl::Status {
    IXFORM_RETURN_IF_ERROR(allocated);
    const MemoryLimit limit(chunk_memory);
    return window->Read();
  };
  window->future_ = Submit<void>(read, AtExit::kCancel);
  window->future_->OnReady([window](const absl::Status&) { window->Wake(); });
  return window;
}

absl::StatusOr<std::optional<std::vector<Array>>> PrefetchWindow::Take(size_t item) {
  const auto is_settled = [&] { return missing_[item] == 0 || future_->ready(); };
  const auto wait_for = [&](auto time) {
    // In a forked child it is settled, and the lock may be held for ever.
    if (is_settled()) return true;
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, time, is_settled);
  };
  IXFORM_RETURN_IF_ERROR(Await(wait_for).status());
  if (missing_[item] != 0) return std::nullopt;
  return std::move(arrays_[item]);
}

absl::Status PrefetchWindow::Allocate() {
  for (size_t item = 0; item < items_.size(); ++item) {
    for (const View& view : items_[item]) {
      IXFORM_ASSIGN_OR_RETURN(Array array, AllocateResult(view));
      arrays_[item].push_back(std::move(array));
    }
  }
  return absl::OkStatus();
}

absl::Status PrefetchWindow::Read() {
  Leaves leaves;
  Owners owners;
  for (size_t item = 0; item < items_.size(); ++item) {
    for (size_t i = 0; i < items_[item].size(); ++i) {
      const Array& array = arrays_[item][i];
      IXFORM_RETURN_IF_ERROR(AddTransfer(leaves, items_[item][i], array.ref(), array.strings()));
    }
    owners.resize(leaves.all().size());
    for (size_t leaf = 0; leaf < owners.size(); ++leaf)
      owners[leaf].resize(leaves.all()[leaf].transfers.size(), item);
  }
  std::optional<Watcher> watcher;
  if (!HasSinks(leaves)) {
    watcher.emplace(*this, leaves, owners);
    for (size_t item = 0; item < items_.size(); ++item) Report(item, 1);
  }
  IXFORM_RETURN_IF_ERROR(leaves.Read());
  for (std::atomic<Index>& count : missing_) count = 0;
  return absl::OkStatus();
}

void PrefetchWindow::Report(size_t item, Index elements) {
  if (elements > 0 && missing_[item].fetch_sub(elements) == elements) Wake();
}

void PrefetchWindow::Wake() {
  const std::scoped_lock lock(mutex_);
  changed_.notify_all();
}

}  // namespace ixform::internal
