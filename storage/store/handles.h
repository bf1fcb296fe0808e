// Handles over memory, and over a part of another handle.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/store.h"

namespace ixform::internal {

class MemoryHandle : public Handle {
 public:
  // The bytes must outlive the handle.
  explicit MemoryHandle(Bytes bytes) : bytes_(bytes) {}
  explicit MemoryHandle(std::shared_ptr<const std::string> text)
      : bytes_(AsBytes(*text)), owner_(std::move(text)) {}
  explicit MemoryHandle(std::string text)
      : MemoryHandle(std::make_shared<const std::string>(std::move(text))) {}

  Index size() const override { return static_cast<Index>(bytes_.size()); }
  absl::Status Read(absl::Span<const ReadRequest> requests) const override;
  const std::byte* data() const override { return bytes_.data(); }

 private:
  Bytes bytes_;
  std::shared_ptr<const std::string> owner_;
};

// A range inside another handle, which must outlive it.
class WindowHandle : public Handle {
 public:
  WindowHandle(const Handle& whole, ByteRange range) : whole_(whole), range_(range) {}

  Index size() const override { return range_.size; }
  absl::Status Read(absl::Span<const ReadRequest> requests) const override;
  const std::byte* data() const override {
    return whole_.data() == nullptr ? nullptr : whole_.data() + range_.offset;
  }
  std::string version() const override { return whole_.version(); }
  bool is_settled() const override { return whole_.is_settled(); }
  bool internal_is_near() const override { return whole_.internal_is_near(); }

 private:
  const Handle& whole_;
  ByteRange range_;
};

// The handle's own memory if it has any, or else a copy in `scratch`.
absl::StatusOr<Bytes> ReadAll(const Handle& handle, Buffer& scratch);

}  // namespace ixform::internal
