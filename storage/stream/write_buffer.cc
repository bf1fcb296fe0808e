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

absl::Status StoreObjects(auto& objects) {
  Leaves leaves(Leaves::Purpose::kWrite);
  for (auto& [key, object] : objects) {
    std::vector<Transfer> transfers;
    IXFORM_RETURN_IF_ERROR(object.Describe(transfers));
    for (Transfer& transfer : transfers)
      IXFORM_RETURN_IF_ERROR(leaves.Add(object.source(), std::move(transfer)));
  }
  return WriteLeaves(leaves);
}

}  // namespace

std::shared_ptr<WriteBuffer> WriteBuffer::Make(std::shared_ptr<const Source> source, Index memory) {
  auto buffer = std::make_shared<WriteBuffer>(std::move(source), memory);
  buffer->flush_at_exit_ = [self = buffer.get()] { self->StoreAllUnasked(); };
  Task::FlushAtExit(std::shared_ptr<const std::function<void()>>(buffer, &buffer->flush_at_exit_));
  return buffer;
}

absl::Status WriteBuffer::Locked(absl::FunctionRef<absl::Status()> work) {
  if (generation_ != ForkGeneration())
    return absl::FailedPreconditionError("a writer belongs to the process that made it");
  if (mutex_holder_ == std::this_thread::get_id())
    return absl::FailedPreconditionError("a writer cannot be used from within its own write");
  const std::scoped_lock lock(mutex_);
  mutex_holder_ = std::this_thread::get_id();
  absl::Status status = NoThrow(work);
  mutex_holder_ = std::thread::id();
  return status;
}

absl::Status WriteBuffer::Told(absl::Status status) {
  if (!status.ok() && status == failure_) unheard_.MarkAsHeard();
  return status;
}

absl::Status WriteBuffer::Add(absl::Span<const Transfer> transfers) {
  return Locked([&] { return Told(AddLocked(transfers)); });
}

absl::Status WriteBuffer::AddLocked(absl::Span<const Transfer> transfers) {
  if (is_closed_) return absl::FailedPreconditionError("the writer is closed");
  while (!batches_.empty() && batches_.front().stored.ready())
    IXFORM_RETURN_IF_ERROR(FinishOldestBatch());
  IXFORM_RETURN_IF_ERROR(failure_);
  IXFORM_ASSIGN_OR_RETURN(const Leaves leaves, router_.Route(*source_, transfers));
  for (const auto& [source, parts] : leaves.all()) {
    if (!source->info().layout) {
      // Its members may be arrays of which parts are held.
      if (!source->members().empty()) IXFORM_RETURN_IF_ERROR(StoreAll());
      IXFORM_RETURN_IF_ERROR(source->Write(parts));
      continue;
    }
    if (!places_.contains(source)) places_.emplace(source, PlaceOf(*source));
    for (const Transfer& part : parts) IXFORM_RETURN_IF_ERROR(Gather(*source, part));
  }
  if (Task::IsExiting()) return StoreAll();
  StartBatch();
  return absl::OkStatus();
}

absl::Status WriteBuffer::Release(const Reach& reach) {
  if (generation_ != ForkGeneration() || mutex_holder_ == std::this_thread::get_id())
    return absl::OkStatus();
  return Locked([&] {
    const auto is_there = [&](const auto& entry) { return entry.second == reach.place; };
    if (std::ranges::none_of(places_, is_there)) return absl::OkStatus();
    for (auto at = gathering_.begin(); at != gathering_.end();) {
      const auto object = at++;
      if (places_[object->first.first] == reach.place && object->second.Meets(reach.box))
        MarkAsReady(object);
    }
    // A failure to store is the writer's to tell, and no reason to stop another write.
    absl::Status status = FinishAllBatches();
    return batches_.empty() ? absl::OkStatus() : status;
  });
}

absl::Status WriteBuffer::Gather(const Source& leaf, const Transfer& transfer) {
  const SourceInfo& info = leaf.info();
  IXFORM_ASSIGN_OR_RETURN(
      const Plan plan,
      Plan::Create(transfer.source, info.layout->objects().Clip(info.domain.shape())));
  for (const Piece& piece : plan) {
    const Key key{&leaf, {piece.chunk().begin(), piece.chunk().end()}};
    IXFORM_ASSIGN_OR_RETURN(const Transfer local, transfer.Restrict(piece));
    const Index cost = GatheredObject::CostOf(local, info.dtype, memory_);
    if (cost > memory_) {
      IXFORM_RETURN_IF_ERROR(WriteUncopied(key, local));
      continue;
    }
    IXFORM_RETURN_IF_ERROR(MakeRoom(cost));
    if (ready_.contains(key)) StartBatch();
    const auto object = gathering_.try_emplace(key, leaf, key.second, memory_).first;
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
absl::Status WriteBuffer::WriteUncopied(const Key& key, const Transfer& local) {
  if (const auto earlier = gathering_.find(key); earlier != gathering_.end()) MarkAsReady(earlier);
  IXFORM_RETURN_IF_ERROR(FinishAllBatches());
  const Transfer placed = GatheredObject(*key.first, key.second, memory_).Place(local);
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
  unheard_.Set(failure_);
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
absl::Status WriteBuffer::StoreAll() {
  while (!gathering_.empty()) MarkAsReady(gathering_.begin());
  return FinishAllBatches();
}

// If the wait is interrupted, the batches go on, and report their own failures.
void WriteBuffer::StoreAllUnasked() {
  Locked([&] { return StoreAll(); }).IgnoreError();
}

absl::Status WriteBuffer::Flush() {
  return Locked([&] { return Told(StoreAll()); });
}

absl::Status WriteBuffer::Close() {
  return Locked([&] {
    is_closed_ = true;
    return Told(StoreAll());
  });
}

void WriteBuffer::CloseUnasked() {
  Locked([&] {
    is_closed_ = true;
    return StoreAll();
  }).IgnoreError();
}

void WriteBuffer::Abandon() {
  Locked([&] {
    is_closed_ = true;
    unheard_.MarkAsHeard();
    if (!gathering_.empty() || !ready_.empty())
      failure_.Update(absl::CancelledError("the writer was abandoned before all was stored"));
    gathering_.clear();
    ready_.clear();
    return FinishAllBatches();
  }).IgnoreError();
}

}  // namespace ixform::internal
