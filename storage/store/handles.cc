#include "ixform/storage/store/handles.h"

#include <algorithm>

#include "ixform/transform/internal/status.h"

namespace ixform::internal {

absl::Status MemoryHandle::Read(absl::Span<const ReadRequest> requests) const {
  for (const ReadRequest& request : requests) {
    std::copy_n(bytes_.data() + request.offset, request.into.size(), request.into.data());
  }
  return absl::OkStatus();
}

absl::Status WindowHandle::Read(absl::Span<const ReadRequest> requests) const {
  absl::InlinedVector<ReadRequest, 8> moved(requests.begin(), requests.end());
  for (ReadRequest& request : moved) request.offset += range_.offset;
  return whole_.Read(moved);
}

absl::StatusOr<Bytes> ReadAll(const Handle& handle, Buffer& scratch) {
  if (handle.data() != nullptr) return Bytes(handle.data(), handle.size());
  scratch = Buffer(handle.size());
  IXFORM_RETURN_IF_ERROR(handle.Read({{0, scratch.span()}}));
  return Bytes(scratch.span());
}

}  // namespace ixform::internal
