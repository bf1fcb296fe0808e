#include "ixform/storage/chunked/remote_object.h"

#include <algorithm>
#include <vector>

#include "absl/strings/numbers.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/context/context_state.h"
#include "ixform/storage/scatter/pattern.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Open makes one request. A longer range is left to the handle, which can use several connections.
constexpr Index kLongestFirstRead = Index{16} << 20;

// Under an object's key it holds "size version", and under longer keys the bytes of its indices.
ChunkCache& Indices(const ReadState& state) {
  return *state.array.context.internal_state().indices;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const ChunkFormat>> RemoteObject::Open(FirstRead first_read) {
  IXFORM_ASSIGN_OR_RETURN(const Lease request,
                          state_.executor.LeaseRequests(1, state_.traits.requests_in_flight));
  const IoWait wait;
  IXFORM_ASSIGN_OR_RETURN(StoredChunk stored, state_.finder.Open(chunk_, first_read));
  if (!stored.handle) return nullptr;
  opened_ = std::move(stored.handle);
  size_ = opened_->size();
  // If it came whole, it is small, or the server ignores ranges and would send it again for each.
  if (opened_->data() == nullptr) version_ = opened_->version();
  return stored.format;
}

std::shared_ptr<const ChunkFormat> RemoteObject::Recall() {
  const ChunkCache::Chunk known = Indices(state_).Find(key_);
  if (!known) return nullptr;
  const size_t space = known->find(' ');
  std::shared_ptr<const ChunkFormat> format = state_.finder.KnownFormat(chunk_);
  if (!format || !absl::SimpleAtoi(known->substr(0, space), &size_)) return nullptr;
  version_ = known->substr(space + 1);
  return format;
}

absl::Status RemoteObject::Confirm() const {
  return is_unconfirmed() ? OpenAndRead({0, 1}, {}) : absl::OkStatus();
}

void RemoteObject::Forget() const { Indices(state_).Invalidate(key_); }

absl::StatusOr<ChunkCache::Chunk> RemoteObject::ReadIndex(ByteRange range) const {
  ChunkCache& indices = Indices(state_);
  const std::string key = absl::StrCat(key_, range.offset, "+", range.size, " ", version_);
  ChunkCache::Chunk bytes = version_.empty() ? nullptr : indices.Find(key);
  if (!bytes) {
    const auto fetched = std::make_shared<std::string>(range.size, '\0');
    IXFORM_RETURN_IF_ERROR(Read({{range.offset, AsMutableBytes(*fetched)}}));
    bytes = fetched;
  }
  if (!version_.empty()) {
    indices.Put(key, bytes);
    indices.Put(key_, std::make_shared<std::string>(absl::StrCat(size_, " ", version_)));
  }
  return bytes;
}

absl::Status RemoteObject::Read(absl::Span<const ReadRequest> requests) const {
  if (data() != nullptr) return opened_->Read(requests);
  std::vector<ReadRequest> sorted;
  std::vector<ByteRange> ranges;
  for (const ReadRequest& request : requests) {
    if (request.into.empty()) continue;
    sorted.push_back(request);
    ranges.push_back({request.offset, std::ssize(request.into)});
  }
  MergeRanges(state_.traits.merge_gap, ranges);
  const int limit = state_.traits.requests_in_flight;
  IXFORM_ASSIGN_OR_RETURN(const Lease lease,
                          state_.executor.LeaseRequests(std::ssize(ranges), limit));
  const IoWait wait;
  if (opened_) return opened_->Read(requests);
  std::ranges::sort(sorted, {}, &ReadRequest::offset);
  return ParallelFor(std::ssize(ranges), limit, [&](Index i) {
    const auto first = std::ranges::lower_bound(sorted, ranges[i].offset, {}, &ReadRequest::offset);
    const auto last = std::ranges::lower_bound(sorted, ranges[i].end(), {}, &ReadRequest::offset);
    return OpenAndRead(ranges[i], {&*first, static_cast<size_t>(last - first)});
  });
}

absl::Status RemoteObject::OpenAndRead(ByteRange range,
                                       absl::Span<const ReadRequest> requests) const {
  IXFORM_ASSIGN_OR_RETURN(const Lease request,
                          state_.executor.LeaseRequests(1, state_.traits.requests_in_flight));
  const IoWait wait;
  if (range.size > kLongestFirstRead) range.size = 1;
  IXFORM_ASSIGN_OR_RETURN(const StoredChunk stored,
                          state_.finder.Open(chunk_, [&](const ChunkFormat&) { return range; }));
  if (!stored.handle || stored.handle->size() != size_ || stored.handle->version() != version_)
    return absl::AbortedError("the object changed while it was being read");
  is_confirmed_ = true;
  return requests.empty() ? absl::OkStatus() : stored.handle->Read(requests);
}

absl::Status IndexedHandle::Read(absl::Span<const ReadRequest> requests) const {
  std::vector<ReadRequest> others;
  for (const ReadRequest& request : requests) {
    const Index start = request.offset - offset_;
    if (start >= 0 && start + std::ssize(request.into) <= std::ssize(*bytes_)) {
      std::copy_n(AsBytes(*bytes_).data() + start, request.into.size(), request.into.data());
    } else {
      others.push_back(request);
    }
  }
  return others.empty() ? absl::OkStatus() : whole_.Read(others);
}

}  // namespace ixform::internal
