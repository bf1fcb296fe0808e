#include "ixform/storage/stream/write_buffer.h"

#include <algorithm>

#include "ixform/storage/base/memory_limit.h"
#include "ixform/storage/base/task.h"
#include "ixform/storage/view/leaves.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// So many at once keep every core and connection busy.
constexpr size_t kMostBatches = 64;

// The objects of one source are neighbours.
absl::Status StoreObjects(auto& objects) {
  for (auto at = objects.begin(); at != objects.end(); at = objects.erase(objects.begin(), at)) {
    const Source& source = at->second.source();
    std::vector<Transfer> transfers;
    for (; at != objects.end() && &at->second.source() == &source; ++at)
      IXFORM_RETURN_IF_ERROR(at->second.Describe(transfers));
    IXFORM_RETURN_IF_ERROR(source.Write(transfers));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteBuffer::CheckProcess() const {
  if (generation_ == ForkGeneration()) return absl::OkStatus();
  return absl::FailedPreconditionError("a writer belongs to the process that made it");
}

absl::Status WriteBuffer::Add(absl::Span<const Transfer> transfers) {
  IXFORM_RETURN_IF_ERROR(CheckProcess());
  const std::scoped_lock lock(mutex_);
  if (is_closed_) return absl::FailedPreconditionError("the writer is closed");
  while (!batches_.empty() && batches_.front().stored.ready())
    IXFORM_RETURN_IF_ERROR(FinishOldestBatch());
  IXFORM_RETURN_IF_ERROR(failure_);
  Leaves leaves(Leaves::Purpose::kWrite);
  for (const Transfer& transfer : transfers)
    IXFORM_RETURN_IF_ERROR(leaves.Add(*source_, Transfer(transfer)));
  for (const Leaves::Leaf& leaf : leaves.all()) {
    // This gives the reason, and changes nothing.
    if (!leaf.source->info().writable) return leaves.Write();
  }
  for (const Leaves::Leaf& leaf : leaves.all()) {
    if (!leaf.source->info().layout) {
      IXFORM_RETURN_IF_ERROR(leaf.source->Write(leaf.transfers));
      continue;
    }
    for (const Transfer& transfer : leaf.transfers)
      IXFORM_RETURN_IF_ERROR(Gather(*leaf.source, transfer));
  }
  StartBatch();
  return absl::OkStatus();
}

absl::Status WriteBuffer::Gather(const Source& leaf, const Transfer& transfer) {
  const SourceInfo& info = leaf.info();
  IXFORM_ASSIGN_OR_RETURN(
      const Plan plan,
      Plan::Create(transfer.source, info.layout->objects().Clip(info.domain.shape())));
  for (const Piece& piece : plan) {
    const Key key{&leaf, {piece.chunk().begin(), piece.chunk().end()}};
    IXFORM_ASSIGN_OR_RETURN(const Transfer local, transfer.Restrict(piece));
    const Index cost = GatheredObject::CostOf(local, info.dtype);
    if (cost > memory_) {
      IXFORM_RETURN_IF_ERROR(WriteThrough(key, local));
      continue;
    }
    IXFORM_RETURN_IF_ERROR(MakeRoom(cost));
    if (ready_.contains(key)) StartBatch();
    const auto object = gathering_.try_emplace(key, leaf, key.second).first;
    const Index before = object->second.bytes();
    const absl::Status added =
        NoThrow([&] { return object->second.Add(local, piece.CoversChunk()); });
    held_bytes_ += object->second.bytes() - before;
    IXFORM_RETURN_IF_ERROR(added);
    if (object->second.is_complete()) MarkAsReady(object);
    if (ready_bytes_ > memory_ / 4) StartBatch();
  }
  return absl::OkStatus();
}

// For a part that is too large to be copied.
absl::Status WriteBuffer::WriteThrough(const Key& key, const Transfer& local) {
  if (const auto earlier = gathering_.find(key); earlier != gathering_.end()) MarkAsReady(earlier);
  IXFORM_RETURN_IF_ERROR(FinishAllBatches());
  const Transfer placed = GatheredObject(*key.first, key.second).Place(local);
  return key.first->Write({&placed, 1});
}

absl::Status WriteBuffer::MakeRoom(Index bytes) {
  while (batches_.size() >= kMostBatches || (held_bytes_ > 0 && held_bytes_ + bytes > memory_)) {
    if (batches_.empty() && ready_.empty()) MarkLargestAsReady();
    if (batches_.empty()) StartBatch();
    IXFORM_RETURN_IF_ERROR(FinishOldestBatch());
  }
  return absl::OkStatus();
}

// An early write costs a whole object, so those that free the most go first, until half is free.
void WriteBuffer::MarkLargestAsReady() {
  std::vector<Objects::iterator> objects;
  for (auto at = gathering_.begin(); at != gathering_.end(); ++at) objects.push_back(at);
  std::ranges::stable_sort(objects, std::greater(),
                           [](Objects::iterator object) { return object->second.bytes(); });
  for (const Objects::iterator object : objects) {
    MarkAsReady(object);
    if (ready_bytes_ >= held_bytes_ / 2) break;
  }
}

void WriteBuffer::MarkAsReady(Objects::iterator object) {
  ready_bytes_ += object->second.bytes();
  ready_.insert(gathering_.extract(object));
}

void WriteBuffer::StartBatch() {
  if (ready_.empty()) return;
  std::vector<Key> keys;
  for (const auto& [key, object] : ready_) keys.push_back(key);
  // The later of two writes to one object must win.
  std::vector<Future<void>> earlier;
  for (const Batch& batch : batches_) {
    const auto is_shared = [&](const Key& key) {
      return std::ranges::binary_search(batch.keys, key);
    };
    if (std::ranges::any_of(keys, is_shared)) earlier.push_back(batch.stored);
  }
  auto store = [objects = std::make_shared<Objects>(std::exchange(ready_, {})),
                earlier = std::move(earlier), owner = source_, memory = memory_]() -> absl::Status {
    for (const Future<void>& batch : earlier) IXFORM_RETURN_IF_ERROR(batch.Wait());
    const MemoryLimit limit(memory / 2 + 1);
    return StoreObjects(*objects);
  };
  batches_.push_back(
      {Submit<void>(std::move(store)), std::move(keys), std::exchange(ready_bytes_, 0)});
}

absl::Status WriteBuffer::FinishOldestBatch() {
  const Batch& oldest = batches_.front();
  // An interruption ends the wait, but is no failure of the batch.
  absl::Status waited = oldest.stored.Wait();
  if (!oldest.stored.ready()) return waited;
  failure_.Update(oldest.stored.Wait());
  held_bytes_ -= oldest.bytes;
  batches_.pop_front();
  return failure_;
}

absl::Status WriteBuffer::FinishAllBatches() {
  StartBatch();
  while (!batches_.empty()) {
    const size_t count = batches_.size();
    absl::Status status = FinishOldestBatch();
    if (batches_.size() == count) return status;
  }
  return failure_;
}

// Even after a failure the rest is stored, so that as little as possible is lost.
absl::Status WriteBuffer::Close() {
  IXFORM_RETURN_IF_ERROR(CheckProcess());
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  while (!gathering_.empty()) MarkAsReady(gathering_.begin());
  return FinishAllBatches();
}

void WriteBuffer::Abandon() {
  if (!CheckProcess().ok()) return;
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  if (!gathering_.empty() || !ready_.empty())
    failure_.Update(absl::CancelledError("the writer was abandoned before all was stored"));
  gathering_.clear();
  ready_.clear();
  FinishAllBatches().IgnoreError();
}

}  // namespace ixform::internal
