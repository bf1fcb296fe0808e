#include "ixform/storage/prefetch.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "ixform/storage/interrupt.h"
#include "ixform/storage/stream/prefetch_window.h"
#include "ixform/storage/view/footprint.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::PrefetchWindow;

// More small items would delay the first, and share little more.
constexpr size_t kMostItems = 1024;

// The chunks of one window get a quarter of the memory again, and at least this.
constexpr Index kLeastChunkMemory = Index{16} << 20;

// Far more than any memory, and small enough to add up.
constexpr Index kHugeBytes = Index{1} << 50;

// An item's arrays, and its listed indices with their sorted copies. Until the length of text is
// known, an item that has some fills any memory.
Index BytesOf(const std::vector<View>& item, Index other_bytes, std::optional<Index> text_length) {
  Index bytes = std::clamp<Index>(other_bytes, 0, kHugeBytes);
  const auto add = [&](IndexSpan shape, Index each) {
    bytes += std::min(internal::SaturatingProduct(shape, each), kHugeBytes - bytes);
  };
  for (const View& view : item) {
    add(view.shape(), view.dtype().item_size());
    if (view.dtype().is_variable_length()) add(view.shape(), text_length.value_or(kHugeBytes));
    for (const OutputMap& map : view.transform().maps()) {
      if (map.is_array() && !map.array().is_run_encoded())
        add(map.array().shape(), 2 * sizeof(Index));
    }
  }
  return bytes;
}

}  // namespace

class Prefetcher::Queue {
 public:
  explicit Queue(Index memory) : memory_(std::clamp<Index>(memory, 0, kHugeBytes)) {}

  ~Queue() {
    for (const Item& item : started_) item.window->future().Cancel();
    for (const Item& item : started_) item.window->future().Wait().IgnoreError();
  }

  bool empty() const { return started_.empty() && waiting_.empty(); }

  bool wants_more() const {
    return empty() || (IsHalfFree() && started_bytes_ + waiting_bytes_ < memory_ &&
                       started_.size() + waiting_.size() < kMostItems);
  }

  void Add(std::vector<View> views, Index other_bytes) {
    const Index bytes = std::min(BytesOf(views, other_bytes, text_length_), memory_ + 1);
    waiting_.push_back({std::move(views), bytes, nullptr, 0});
    waiting_bytes_ += bytes;
  }

  absl::StatusOr<std::vector<Array>> Next() {
    if (empty()) return absl::FailedPreconditionError("every item has been taken");
    if (IsHalfFree()) StartWindow();
    const Item& item = started_.front();
    IXFORM_ASSIGN_OR_RETURN(std::optional<std::vector<Array>> arrays,
                            item.window->Take(item.position));
    // Read alone, it shows whether the batch's error was its own.
    absl::StatusOr<std::vector<Array>> result = arrays ? *std::move(arrays) : ReadBatch(item.views);
    if (!result.ok()) IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    if (result.ok()) LearnTextLength(*result);
    started_bytes_ -= item.bytes;
    started_.pop_front();
    // Items of more than half the memory would otherwise never be read during the caller's work.
    if (started_.empty() && !waiting_.empty() && waiting_.front().bytes <= memory_) StartWindow();
    return result;
  }

 private:
  struct Item {
    std::vector<View> views;
    Index bytes;
    std::shared_ptr<PrefetchWindow> window;
    size_t position;  // In the window.
  };

  // Longer text counts at once, and shorter text little by little.
  void LearnTextLength(const std::vector<Array>& arrays) {
    Index bytes = 0;
    Index count = 0;
    for (const Array& array : arrays) {
      bytes += internal::TextBytesOf(array);
      if (array.dtype().is_variable_length()) count += array.num_elements();
    }
    if (count > 0) text_length_ = std::max(bytes / count, text_length_.value_or(0) * 15 / 16);
  }

  bool IsHalfFree() const {
    return started_bytes_ <= memory_ / 2 && started_.size() <= kMostItems / 2;
  }

  void StartWindow() {
    std::vector<PrefetchWindow::Item> items;
    Index bytes = 0;
    for (const Item& item : waiting_) {
      const size_t before = started_.size() + items.size();
      if (before > 0 && (started_bytes_ + bytes + item.bytes > memory_ || before == kMostItems))
        break;
      items.push_back(item.views);
      bytes += item.bytes;
    }
    const size_t count = items.size();
    if (count == 0) return;
    const std::shared_ptr<PrefetchWindow> window =
        PrefetchWindow::Start(std::move(items), std::max(memory_ / 4, kLeastChunkMemory));
    for (size_t i = 0; i < count; ++i) {
      started_.push_back({std::move(waiting_.front().views), waiting_.front().bytes, window, i});
      waiting_.pop_front();
    }
    started_bytes_ += bytes;
    waiting_bytes_ -= bytes;
  }

  const Index memory_;
  std::deque<Item> started_;
  std::deque<Item> waiting_;
  Index started_bytes_ = 0;
  Index waiting_bytes_ = 0;
  std::optional<Index> text_length_;
};

Prefetcher::Prefetcher(Index memory) : queue_(std::make_unique<Queue>(memory)) {}
Prefetcher::Prefetcher(Prefetcher&&) noexcept = default;
Prefetcher& Prefetcher::operator=(Prefetcher&&) noexcept = default;
Prefetcher::~Prefetcher() = default;

bool Prefetcher::wants_more() const { return queue_->wants_more(); }
void Prefetcher::Add(std::vector<View> item, Index other_bytes) {
  queue_->Add(std::move(item), other_bytes);
}
bool Prefetcher::empty() const { return queue_->empty(); }

absl::StatusOr<std::vector<Array>> Prefetcher::Next() {
  return internal::NoThrow([&] { return queue_->Next(); });
}

}  // namespace ixform
