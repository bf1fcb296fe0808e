#include <algorithm>
#include <chrono>
#include <mutex>
#include <vector>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/context/context_state.h"
#include "ixform/storage/context/executor.h"
#include "ixform/storage/store/read_scope.h"
#include "ixform/storage/zarr/guarded_io.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Holds reports of progress back until the metadata is known to be good.
class ProgressGate {
 public:
  explicit ProgressGate(const ChunkedSource::Progress& progress) : progress_(progress) {}

  ChunkedSource::Progress reporter() {
    if (!progress_) return nullptr;
    return [this](size_t transfer, Index elements) {
      {
        const std::scoped_lock lock(mutex_);
        if (!is_open_) {
          held_.emplace_back(transfer, elements);
          return;
        }
      }
      progress_(transfer, elements);
    };
  }

  void Open() {
    {
      const std::scoped_lock lock(mutex_);
      is_open_ = true;
    }
    for (const auto& [transfer, elements] : held_) progress_(transfer, elements);
  }

 private:
  const ChunkedSource::Progress& progress_;
  std::mutex mutex_;
  bool is_open_ = false;
  std::vector<std::pair<size_t, Index>> held_;
};

class ReadGuard {
 public:
  ReadGuard(const ZarrArray& array, absl::Span<const Transfer> transfers,
            const ChunkedSource::Progress& progress)
      : array_(array), transfers_(transfers), progress_(progress), seen_(array.watch().last()) {}

  // A look after the read vouches for all of it. A replacement by an array that is stored alike may
  // have come before the read or during it, so the read is repeated, if it can be.
  absl::Status ReadNear() {
    const bool can_repeat = CanRepeat();
    if (!can_repeat) IXFORM_RETURN_IF_ERROR(Look().status());
    for (bool may_repeat = can_repeat;; may_repeat = false) {
      absl::Status read = array_.ReadChunks(transfers_, progress_);
      if (absl::IsCancelled(read)) return read;
      IXFORM_ASSIGN_OR_RETURN(const bool was_replaced, Look());
      if (!was_replaced && !(may_repeat && cache_was_stale_)) return read;
      if (!may_repeat) return ReplacedMeanwhile();
    }
  }

  absl::Status ReadFar(int requests_in_flight) {
    using Clock = std::chrono::steady_clock;
    // Beyond these, one more look adds little to the time, and a replacement could have fitted in.
    constexpr std::chrono::seconds kLongRead(1);
    constexpr int kLongReadInLooks = 10;
    const Clock::time_point start = Clock::now();
    Clock::duration look_time{};
    ProgressGate gate(progress_);
    absl::Status read;
    IXFORM_RETURN_IF_ERROR(array_.place().Both([&](Index i) -> absl::Status {
      // A change of the metadata would explain an error, so that does not stop the look.
      if (i == 1) {
        read = array_.ReadChunks(transfers_, gate.reporter());
        return absl::IsCancelled(read) ? read : absl::OkStatus();
      }
      {
        IXFORM_ASSIGN_OR_RETURN(const Lease request,
                                ExecutorOf(array_.context()).LeaseRequests(1, requests_in_flight));
        const IoWait wait;
        IXFORM_RETURN_IF_ERROR(Look().status());
      }
      look_time = Clock::now() - start;
      gate.Open();
      return absl::OkStatus();
    }));
    if (cache_was_stale_ && CanRepeat()) read = array_.ReadChunks(transfers_, nullptr);
    if (Clock::now() - start < std::max<Clock::duration>(kLongRead, kLongReadInLooks * look_time))
      return read;
    IXFORM_ASSIGN_OR_RETURN(const bool was_replaced, Look());
    return was_replaced ? ReplacedMeanwhile() : read;
  }

 private:
  bool CanRepeat() const {
    const auto has_sink = [](const Transfer& each) { return each.memory.internal_sink != nullptr; };
    return !progress_ && std::ranges::none_of(transfers_, has_sink);
  }

  // Whether the array has been replaced since the look before.
  absl::StatusOr<bool> Look() {
    IXFORM_ASSIGN_OR_RETURN(MetadataWatch::Latest latest, array_.watch().Look());
    if (latest->changed)
      IXFORM_RETURN_IF_ERROR(array_.CheckStillInside(*latest->changed, transfers_));
    const bool was_replaced = latest->Replaces(*seen_);
    // An array that was removed and made again, or by another program, shows no new generation.
    cache_was_stale_ = array_.context().internal_state().cache != nullptr &&
                       seen_->array.is_known && latest->array.name != seen_->array.name;
    seen_ = std::move(latest);
    return was_replaced;
  }

  absl::Status ReplacedMeanwhile() const {
    return absl::FailedPreconditionError(
        absl::StrCat(array_.info().location, " was replaced while it was being read; read again"));
  }

  const ZarrArray& array_;
  const absl::Span<const Transfer> transfers_;
  const ChunkedSource::Progress& progress_;
  MetadataWatch::Latest seen_;
  bool cache_was_stale_ = false;
};

}  // namespace

absl::Status GuardedRead(const ZarrArray& array, absl::Span<const Transfer> transfers,
                         const ChunkedSource::Progress& progress) {
  const ReadScope scope;
  ReadGuard guard(array, transfers, progress);
  const int requests_in_flight = array.place().store->traits().requests_in_flight;
  return requests_in_flight > 0 ? guard.ReadFar(requests_in_flight) : guard.ReadNear();
}

}  // namespace ixform::internal
