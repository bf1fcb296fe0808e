#include "ixform/storage/chunked/object_reader.h"

#include <atomic>
#include <cerrno>
#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/base/retry.h"
#include "ixform/storage/base/system.h"
#include "ixform/storage/chunked/chunk_reader.h"
#include "ixform/storage/chunked/remote_object.h"
#include "ixform/storage/chunked/shard_reader.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

bool IsSmallFile(const StoredChunk& stored) {
  return stored.handle && stored.handle->internal_descriptor() >= 0 &&
         stored.handle->size() <= kSmallFileBytes;
}

// One try at reading an object.
class Attempt {
 public:
  Attempt(const ReadState& state, IndexSpan object, absl::Span<const Transfer> transfers,
          const ChunkedSource::Progress& progress)
      : state_(state), object_(object), transfers_(transfers), progress_(progress) {
    if (state.cache != nullptr || state.is_remote())
      key_ = CachePrefix(state.finder.CacheKey(object));
  }

  absl::Status Run() const {
    ChunkCache::Reservation reservation;
    if (state_.cache != nullptr) {
      if (IsCached()) return absl::OkStatus();
      // A shard's chunks are reserved one by one.
      const std::shared_ptr<const ChunkFormat> format =
          state_.caches_all ? state_.finder.KnownFormat(object_) : nullptr;
      if (state_.caches_all && !(format && format->shard)) {
        reservation = state_.cache->TryReserve(key_);
        if (!reservation) IXFORM_RETURN_IF_ERROR(state_.cache->AwaitFetch(key_));
        if (IsCached()) return absl::OkStatus();
      }
    }
    // Opening may fetch the whole chunk, so the memory is leased before.
    IXFORM_ASSIGN_OR_RETURN(Lease memory, state_.executor.LeaseBytes(2 * state_.array.chunk_bytes));
    return state_.is_remote() ? ReadRemote(memory) : ReadLocal(memory);
  }

 private:
  bool IsCached() const {
    return ReadCached(state_, state_.array.grid.ChunkShape(object_), transfers_, key_);
  }

  ByteRange FirstRange(const ChunkFormat& format) const {
    if (format.shard) return IndexRange(format).value_or(Store::kWholeObject);
    if (!state_.is_remote()) return Store::kWholeObject;
    return FirstPartToFetch(state_, format, transfers_, std::nullopt).value_or(Store::kWholeObject);
  }

  absl::Status ReadLocal(Lease& memory) const {
    IXFORM_ASSIGN_OR_RETURN(
        const StoredChunk stored,
        state_.finder.Open(object_, [&](const ChunkFormat& format) { return FirstRange(format); }));
    if (!stored.handle) return ReadAbsent(state_, transfers_, state_.array.fill);
    if (!state_.has_small_files && IsSmallFile(stored)) state_.has_small_files = true;
    return Read(*stored.format, {*stored.handle}, memory);
  }

  absl::Status ReadRemote(Lease& memory) const {
    RemoteObject object(state_, object_, key_);
    std::shared_ptr<const ChunkFormat> format = object.Recall();
    if (!format) {
      IXFORM_ASSIGN_OR_RETURN(
          format, object.Open([&](const ChunkFormat& found) { return FirstRange(found); }));
      if (!format) return ReadAbsent(state_, transfers_, state_.array.fill);
    }
    absl::Status status = Read(*format, {object, &object}, memory);
    // Fill values and errors that came from a kept index hold only if the object is unchanged.
    if (!absl::IsAborted(status) && !absl::IsCancelled(status)) {
      const absl::Status confirmed = object.Confirm();
      if (status.ok() || absl::IsAborted(confirmed)) status = confirmed;
    }
    if (!status.ok()) object.Forget();
    return status;
  }

  absl::Status Read(const ChunkFormat& format, const Stored& stored, Lease& memory) const {
    if (!format.shard) return ReadChunk(state_, format, stored, transfers_, key_);
    // Unless the shard is held whole, its chunks lease their own memory.
    if (IndexRange(format)) memory.End();
    return ReadShard(state_, format, stored, transfers_, key_, progress_);
  }

  const ReadState& state_;
  const IndexSpan object_;
  const absl::Span<const Transfer> transfers_;
  const ChunkedSource::Progress& progress_;
  std::string key_;
};

// The memory of a transfer that has been reported is its owner's again, so another attempt must
// leave it out.
class ReportingReader {
 public:
  ReportingReader(absl::Span<const Transfer> transfers, const ChunkedSource::Progress& progress)
      : transfers_(transfers), progress_(progress), missing_(transfers.size()) {
    for (std::atomic<Index>& count : missing_) count = 1;
  }

  absl::Status Try(const ReadState& state, IndexSpan object) {
    std::vector<size_t> positions;
    std::vector<Transfer> unfinished;
    for (size_t i = 0; i < transfers_.size(); ++i) {
      if (missing_[i] == 0) continue;
      missing_[i] = SizeOf(i);
      positions.push_back(i);
      unfinished.push_back(transfers_[i]);
    }
    const ChunkedSource::Progress note = [&](size_t transfer, Index elements) {
      const size_t i = positions[transfer];
      if (missing_[i].fetch_sub(elements) == elements) progress_(i, SizeOf(i));
    };
    if (!unfinished.empty()) IXFORM_RETURN_IF_ERROR(Attempt(state, object, unfinished, note).Run());
    for (const size_t i : positions) {
      if (missing_[i] != 0) progress_(i, SizeOf(i));
    }
    return absl::OkStatus();
  }

 private:
  Index SizeOf(size_t i) const { return SaturatingProduct(transfers_[i].source.domain().shape()); }

  const absl::Span<const Transfer> transfers_;
  const ChunkedSource::Progress& progress_;
  std::vector<std::atomic<Index>> missing_;  // The elements of each that are not yet in place.
};

}  // namespace

absl::Status ReadObject(const ReadState& state, IndexSpan object,
                        absl::Span<const Transfer> transfers,
                        const ChunkedSource::Progress& progress) {
  std::optional<ReportingReader> reporting;
  if (progress) reporting.emplace(transfers, progress);
  const absl::Status status = Retry([&] {
    return NoThrow([&] {
      return reporting ? reporting->Try(state, object)
                       : Attempt(state, object, transfers, progress).Run();
    });
  });
  return status.ok() ? status : At(status, state.finder.Name(object));
}

void AnnounceObject(const ReadState& state, IndexSpan object) {
  if (!state.has_small_files || state.cannot_announce || state.cache != nullptr) return;
  // The read itself reports any failure.
  const absl::StatusOr<StoredChunk> stored =
      state.finder.Open(object, [](const ChunkFormat&) { return Store::kWholeObject; });
  if (!stored.ok() || !IsSmallFile(*stored)) return;
  // A read that would have to wait gives up, and leaves the disk at work.
  const Buffer bytes(stored->handle->size());
  const iovec whole{bytes.data(), bytes.span().size()};
  if (ReadScatteredIfCached(stored->handle->internal_descriptor(), {&whole, 1}, 0) < 0 &&
      errno != EAGAIN) {
    state.cannot_announce = true;
  }
}

}  // namespace ixform::internal
