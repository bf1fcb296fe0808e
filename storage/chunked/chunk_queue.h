// Hands the chunks that a batch of transfers touches to threads, each chunk once.

#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "ixform/resolve/plan.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/source.h"

namespace ixform::internal {

// Everything that the batch wants from one chunk. Valid as long as its queue.
struct ChunkWork {
  absl::InlinedVector<std::pair<const Transfer*, Piece>, 1> parts;

  IndexSpan chunk() const { return parts[0].second.chunk(); }
  bool CoversChunk() const;

  // The transfers, counted from the chunk's first index.
  Transfers Localize() const;
};

class ChunkQueue {
 public:
  // The transfers must outlive the queue. One is planned lazily; several are matched up first.
  absl::Status Start(absl::Span<const Transfer> transfers, const ChunkGrid& grid);

  Index size() const { return size_; }

  // Removes up to `most` chunks. Not thread-safe.
  std::vector<ChunkWork> Take(Index most);

  // Runs `visit` on every chunk. `will_wait` says that most visits wait, even if the first do not.
  // Once one has waited, `announce` hears of the chunks that its thread is soon to visit.
  absl::Status ForEach(Parallelism width, absl::FunctionRef<absl::Status(const ChunkWork&)> visit,
                       bool will_wait = false,
                       const std::function<void(const ChunkWork&)>& announce = nullptr);

 private:
  const Transfer* only_ = nullptr;
  std::vector<Plan> plans_;
  std::optional<Plan::Iterator> next_;
  std::vector<ChunkWork> matched_;
  Index size_ = 0;
  Index taken_ = 0;
};

}  // namespace ixform::internal
