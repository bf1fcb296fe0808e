#include "ixform/storage/chunked/chunk_queue.h"

#include <algorithm>
#include <atomic>
#include <map>

#include "ixform/storage/base/parallel.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

bool ChunkWork::CoversChunk() const {
  return std::ranges::any_of(parts, [](const auto& part) { return part.second.CoversChunk(); });
}

Transfers ChunkWork::Localize() const {
  Transfers local;
  for (const auto& [transfer, piece] : parts) RestrictInPlace(local.emplace_back(*transfer), piece);
  return local;
}

absl::Status ChunkQueue::Start(absl::Span<const Transfer> transfers, const ChunkGrid& grid) {
  for (const Transfer& transfer : transfers) {
    IXFORM_ASSIGN_OR_RETURN(Plan plan, Plan::Create(transfer.source, grid));
    plans_.push_back(std::move(plan));
  }
  if (transfers.size() == 1) {
    only_ = transfers.data();
    next_.emplace(plans_[0].begin());
    size_ = plans_[0].CountPieces();
    return absl::OkStatus();
  }
  std::map<RankVector<Index>, size_t> places;
  for (size_t i = 0; i < transfers.size(); ++i) {
    for (const Piece& piece : plans_[i]) {
      const auto [place, is_new] =
          places.try_emplace({piece.chunk().begin(), piece.chunk().end()}, matched_.size());
      if (is_new) matched_.emplace_back();
      matched_[place->second].parts.emplace_back(&transfers[i], piece);
    }
  }
  size_ = static_cast<Index>(matched_.size());
  return absl::OkStatus();
}

std::vector<ChunkWork> ChunkQueue::Take(Index most) {
  std::vector<ChunkWork> batch(std::min(most, size_ - taken_));
  for (ChunkWork& work : batch) {
    if (next_) {
      work.parts.emplace_back(only_, **next_);
      ++*next_;
    } else {
      work = std::move(matched_[taken_]);
    }
    ++taken_;
  }
  return batch;
}

absl::Status ChunkQueue::ForEach(Parallelism width,
                                 absl::FunctionRef<absl::Status(const ChunkWork&)> visit,
                                 bool will_wait,
                                 const std::function<void(const ChunkWork&)>& announce) {
  // Neighbouring chunks fill the same pages and cache lines, so a thread takes several together
  // while there are plenty.
  constexpr Index kLargestBatch = 16;
  std::mutex mutex;
  std::atomic<bool> has_visited = false;
  return RunSteps(size_ > 1 ? width : 1, [&]() -> absl::StatusOr<bool> {
    std::unique_lock lock(mutex);
    // A finished visit shows whether the threads will wait, and so how many will share the rest.
    const Index most = has_visited ? kLargestBatch : 1;
    const Index threads = will_wait || HasWaitedForIo() ? width.total : width.busy;
    const std::vector<ChunkWork> batch =
        Take(std::clamp<Index>((size_ - taken_) / (2 * threads), 1, most));
    const bool more = taken_ < size_;
    lock.unlock();
    if (announce && batch.size() > 1 && HasWaitedForIo()) {
      for (const ChunkWork& work : batch) announce(work);
    }
    for (const ChunkWork& work : batch) {
      IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
      IXFORM_RETURN_IF_ERROR(visit(work));
    }
    has_visited = true;
    return more;
  });
}

}  // namespace ixform::internal
