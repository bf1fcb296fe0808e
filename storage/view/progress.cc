#include "ixform/storage/progress.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "ixform/storage/base/observer.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

class ProgressScope::Counter final : public internal::Observer {
 public:
  explicit Counter(std::function<void(const Progress&)> report)
      : report_(std::move(report)), polling_([this] { return Poll(); }) {}

  Progress progress() const { return {bytes_read_, bytes_written_}; }

 private:
  void OnRead(const Source& source, const Transfer& /*transfer*/, Index elements) override {
    bytes_read_ += elements * source.info().dtype.item_size();
  }
  void OnWritten(Index bytes) override { bytes_written_ += bytes; }

  absl::Status Poll() {
    const Progress now = progress();
    const Index sum = now.bytes_read + now.bytes_written;
    if (std::exchange(reported_sum_, sum) != sum) report_(now);
    return absl::OkStatus();
  }

  const std::function<void(const Progress&)> report_;
  std::atomic<Index> bytes_read_ = 0;
  std::atomic<Index> bytes_written_ = 0;
  Index reported_sum_ = 0;
  InterruptScope polling_;
};

ProgressScope::ProgressScope(std::function<void(const Progress&)> report)
    : counter_(std::make_unique<Counter>(std::move(report))) {}
ProgressScope::~ProgressScope() = default;

Progress ProgressScope::progress() const { return counter_->progress(); }

absl::StatusOr<Index> CountBytesToRead(const View& view) {
  return internal::NoThrow([&]() -> absl::StatusOr<Index> {
    IXFORM_ASSIGN_OR_RETURN(const internal::Leaves leaves, internal::Leaves::Of(view));
    Index total = 0;
    for (const auto& [source, transfers] : leaves.all()) {
      if (!source->info().layout) continue;
      for (const Transfer& transfer : transfers) {
        const Index bytes = internal::SaturatingProduct(transfer.source.domain().shape(),
                                                        source->info().dtype.item_size());
        total += std::min(bytes, kMaxFiniteIndex - total);
      }
    }
    return total;
  });
}

}  // namespace ixform
