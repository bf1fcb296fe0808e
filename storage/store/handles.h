// Handles and helpers that stores and formats share.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "ixform/storage/internal/buffer.h"
#include "ixform/storage/store.h"

namespace ixform::internal {

inline Bytes AsBytes(std::string_view text) {
  return {reinterpret_cast<const std::byte*>(text.data()), text.size()};
}
inline MutableBytes AsMutableBytes(std::string& text) {
  return {reinterpret_cast<std::byte*>(text.data()), text.size()};
}
inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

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

 private:
  const Handle& whole_;
  ByteRange range_;
};

// Takes over an open descriptor, which must be of a regular file.
absl::StatusOr<std::unique_ptr<Handle>> AdoptFile(int descriptor);
absl::StatusOr<std::unique_ptr<Handle>> OpenFile(const std::string& path);

// The handle's own memory if it has any, or else a copy in `scratch`.
absl::StatusOr<Bytes> ReadAll(const Handle& handle, Buffer& scratch);

// Refuses a key that could lead outside a store's root.
absl::Status CheckKey(std::string_view key);

// Where `key` is, for messages.
std::string Locate(const Store& store, std::string_view key);

// Replaces an object, or with no value deletes it.
absl::Status Put(Store& store, std::string_view key, const std::optional<std::string>& value);

// Every key below `folder`, relative to it.
absl::StatusOr<std::vector<std::string>> ListRecursively(const Store& store,
                                                         const std::string& folder);

// The name directly below `folder` on the way to `key`, which starts with it.
inline std::string_view ChildOf(std::string_view folder, std::string_view key) {
  const size_t slash = key.find('/', folder.size());
  return key.substr(folder.size(),
                    slash == std::string_view::npos ? slash : slash + 1 - folder.size());
}

// Store::List for a map whose keys are sorted.
std::vector<std::string> ListSorted(const auto& objects, std::string_view folder) {
  std::vector<std::string> names;
  for (auto at = objects.lower_bound(folder); at != objects.end() && at->first.starts_with(folder);
       ++at) {
    const std::string_view name = ChildOf(folder, at->first);
    if (names.empty() || names.back() != name) names.emplace_back(name);
  }
  return names;
}

}  // namespace ixform::internal
