#include "ixform/storage/chunked/remote_object.h"

#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/context/context_state.h"
#include "ixform/storage/store/wave.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// A longer range comes faster over several connections.
constexpr Index kLongestRequest = Index{8} << 20;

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
  const std::vector<Fetch> wave = PlanWave(requests, state_.traits.merge_gap, kLongestRequest);
  const int limit = state_.traits.requests_in_flight;
  IXFORM_ASSIGN_OR_RETURN(const Lease lease,
                          state_.executor.LeaseRequests(std::ssize(wave), limit));
  const IoWait wait;
  if (opened_) return opened_->Read(requests);
  return ParallelFor(std::ssize(wave), limit,
                     [&](Index i) { return OpenAndRead(wave[i].range, wave[i].parts); });
}

absl::Status RemoteObject::OpenAndRead(ByteRange range,
                                       absl::Span<const ReadRequest> requests) const {
  IXFORM_ASSIGN_OR_RETURN(const Lease request,
                          state_.executor.LeaseRequests(1, state_.traits.requests_in_flight));
  const IoWait wait;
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
    const ReadRequest rest = FillFrom(AsBytes(*bytes_), offset_, request);
    if (!rest.into.empty()) others.push_back(rest);
  }
  return others.empty() ? absl::OkStatus() : whole_.Read(others);
}

}  // namespace ixform::internal
