#include "ixform/storage/stream/prefetch_window.h"

#include <algorithm>

#include "ixform/storage/base/memory_limit.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/base/task.h"
#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

Index SizeOf(const Transfer& transfer) {
  return SaturatingProduct(transfer.source.domain().shape());
}

// What passes through a sink is known to be right only when the whole read has ended.
bool HasSinks(const Leaves& leaves) {
  return std::ranges::any_of(leaves.all(), [](const Leaves::Leaf& leaf) {
    return std::ranges::any_of(leaf.transfers, [](const Transfer& transfer) {
      return transfer.memory.internal_sink != nullptr;
    });
  });
}

}  // namespace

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
  // In a forked child it is settled, and the lock may be held for ever.
  while (!is_settled()) {
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    const IoWait wait;
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kPollInterval, is_settled);
  }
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
  IXFORM_RETURN_IF_ERROR(Plan(leaves, owners));
  if (HasSinks(leaves)) {
    IXFORM_RETURN_IF_ERROR(leaves.Read());
    for (size_t item = 0; item < items_.size(); ++item) Report(item, 1);
    return absl::OkStatus();
  }
  for (size_t leaf = 0; leaf < owners.size(); ++leaf) {
    for (size_t i = 0; i < owners[leaf].size(); ++i)
      missing_[owners[leaf][i]] += SizeOf(leaves.all()[leaf].transfers[i]);
  }
  for (size_t item = 0; item < items_.size(); ++item) Report(item, 1);
  return ReadReporting(leaves, owners);
}

absl::Status PrefetchWindow::Plan(Leaves& leaves, Owners& owners) {
  for (size_t item = 0; item < items_.size(); ++item) {
    for (size_t i = 0; i < items_[item].size(); ++i) {
      const Array& array = arrays_[item][i];
      IXFORM_RETURN_IF_ERROR(AddTransfer(leaves, items_[item][i], array.ref(), array.strings()));
    }
    owners.resize(leaves.all().size());
    for (size_t leaf = 0; leaf < owners.size(); ++leaf)
      owners[leaf].resize(leaves.all()[leaf].transfers.size(), item);
  }
  return absl::OkStatus();
}

absl::Status PrefetchWindow::ReadReporting(const Leaves& leaves, const Owners& owners) {
  int width = 1;
  for (const Leaves::Leaf& leaf : leaves.all()) width = std::max(width, leaf.source->concurrency());
  return ParallelFor(std::ssize(owners), width, [&](Index leaf) -> absl::Status {
    const auto& [source, transfers] = leaves.all()[leaf];
    const auto progress = [&](size_t i, Index elements) { Report(owners[leaf][i], elements); };
    if (const auto* chunked = source->internal_chunked()) return chunked->Read(transfers, progress);
    IXFORM_RETURN_IF_ERROR(source->Read(transfers));
    for (size_t i = 0; i < transfers.size(); ++i) progress(i, SizeOf(transfers[i]));
    return absl::OkStatus();
  });
}

void PrefetchWindow::Report(size_t item, Index elements) {
  if (missing_[item].fetch_sub(elements) == elements) Wake();
}

void PrefetchWindow::Wake() {
  const std::scoped_lock lock(mutex_);
  changed_.notify_all();
}

}  // namespace ixform::internal
