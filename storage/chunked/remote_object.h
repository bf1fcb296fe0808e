// An object in a remote store, for the length of one read.

#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <utility>

#include "ixform/storage/chunked/read_state.h"

namespace ixform::internal {

// Its requests stay within the context's budget, and count as waits for I/O. What an earlier read
// learnt of it (its size, and its shard index or block tables) spares this read a round trip.
class RemoteObject final : public Handle {
 public:
  // `state` and `chunk` must outlive it.
  RemoteObject(const ReadState& state, IndexSpan chunk, std::string cache_key)
      : state_(state), chunk_(chunk), key_(std::move(cache_key)) {}

  // Returns its format, or null if it is absent.
  absl::StatusOr<std::shared_ptr<const ChunkFormat>> Open(FirstRead first_read);

  // In place of Open: assumes, with no request, that it is as an earlier read found it. Null if
  // nothing is known. Each later request checks the assumption, and is Aborted if it is wrong.
  std::shared_ptr<const ChunkFormat> Recall();

  // Whether it was recalled, and no request has shown that to be right.
  bool is_unconfirmed() const { return !opened_ && !is_confirmed_; }
  absl::Status Confirm() const;

  // Makes the next read open it afresh.
  void Forget() const;

  // The bytes of an index or table, which are kept for later reads of this version.
  absl::StatusOr<ChunkCache::Chunk> ReadIndex(ByteRange range) const;

  Index size() const override { return size_; }
  absl::Status Read(absl::Span<const ReadRequest> requests) const override;
  const std::byte* data() const override { return opened_ ? opened_->data() : nullptr; }

 private:
  // The requests are sorted, and lie inside `range`.
  absl::Status OpenAndRead(ByteRange range, absl::Span<const ReadRequest> requests) const;

  const ReadState& state_;
  const IndexSpan chunk_;
  const std::string key_;
  std::unique_ptr<Handle> opened_;
  std::string version_;  // Empty if nothing may be kept.
  Index size_ = 0;
  mutable std::atomic<bool> is_confirmed_ = false;
};

// A handle, some of whose bytes are at hand. It must outlive this one.
class IndexedHandle final : public Handle {
 public:
  IndexedHandle(const Handle& whole, Index offset, ChunkCache::Chunk bytes)
      : whole_(whole), offset_(offset), bytes_(std::move(bytes)) {}

  Index size() const override { return whole_.size(); }
  absl::Status Read(absl::Span<const ReadRequest> requests) const override;

 private:
  const Handle& whole_;
  const Index offset_;
  const ChunkCache::Chunk bytes_;
};

}  // namespace ixform::internal
