#include "ixform/storage/store/handles.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "ixform/storage/store/system_error.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

absl::StatusOr<std::vector<std::string>> Store::List(std::string_view /*folder*/) const {
  return internal::Unsupported("this store cannot list its keys");
}

absl::Status Store::Update(std::string_view /*key*/, bool /*needs_current*/, Updater /*update*/) {
  return absl::FailedPreconditionError("this store is read-only");
}

namespace internal {
namespace {

class FileHandle : public Handle {
 public:
  explicit FileHandle(int descriptor) : descriptor_(descriptor) {}
  FileHandle(const FileHandle&) = delete;
  ~FileHandle() override { close(descriptor_); }

  absl::Status Measure() {
    struct stat status;
    if (fstat(descriptor_, &status) != 0) return SystemError("stat");
    if (!S_ISREG(status.st_mode))
      return DataLoss(S_ISDIR(status.st_mode) ? "it is a folder, not a file"
                                              : "it is not a regular file");
    size_ = status.st_size;
    return absl::OkStatus();
  }

  Index size() const override { return size_; }

  // Requests that follow one another in the file share a system call.
  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    absl::InlinedVector<iovec, 8> parts;
    for (size_t i = 0; i < requests.size();) {
      const Index offset = requests[i].offset;
      parts.clear();
      for (Index end = offset;
           i < requests.size() && requests[i].offset == end && parts.size() < IOV_MAX; ++i) {
        if (!requests[i].into.empty())
          parts.push_back({requests[i].into.data(), requests[i].into.size()});
        end += static_cast<Index>(requests[i].into.size());
      }
      IXFORM_RETURN_IF_ERROR(ReadParts(offset, absl::MakeSpan(parts)));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ReadParts(Index offset, absl::Span<iovec> parts) const {
    while (!parts.empty()) {
      ssize_t got = preadv(descriptor_, parts.data(), static_cast<int>(parts.size()), offset);
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) return SystemError("read");
      if (got == 0) return DataLoss("the file ends early, at byte ", offset);
      offset += got;
      for (; !parts.empty() && static_cast<size_t>(got) >= parts[0].iov_len;
           parts.remove_prefix(1)) {
        got -= static_cast<ssize_t>(parts[0].iov_len);
      }
      if (got > 0) parts[0] = {static_cast<char*>(parts[0].iov_base) + got, parts[0].iov_len - got};
    }
    return absl::OkStatus();
  }

  int descriptor_;
  Index size_ = 0;
};

}  // namespace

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

absl::StatusOr<std::unique_ptr<Handle>> AdoptFile(int descriptor) {
  if (descriptor < 0) return SystemError("open");
  auto handle = std::make_unique<FileHandle>(descriptor);
  IXFORM_RETURN_IF_ERROR(handle->Measure());
  return handle;
}

absl::StatusOr<std::unique_ptr<Handle>> OpenFile(const std::string& path) {
  return At(AdoptFile(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)), path);
}

absl::StatusOr<Bytes> ReadAll(const Handle& handle, Buffer& scratch) {
  if (handle.data() != nullptr) return Bytes(handle.data(), handle.size());
  scratch = Buffer(handle.size());
  IXFORM_RETURN_IF_ERROR(handle.Read({{0, scratch.span()}}));
  return Bytes(scratch.span());
}

absl::Status CheckKey(std::string_view key) {
  bool escapes = key.starts_with('/') || key.find('\0') != std::string_view::npos;
  for (const std::string_view part : absl::StrSplit(key, '/')) escapes |= part == "..";
  return escapes
             ? InvalidArgument("the key \"", absl::CHexEscape(key), "\" leads outside the store")
             : absl::OkStatus();
}

std::string Locate(const Store& store, std::string_view key) {
  if (key.ends_with('/')) key.remove_suffix(1);
  std::string location = store.location();
  if (key.empty()) return location;
  if (!location.starts_with("http")) return absl::StrCat(location, "/", key);
  return absl::StrCat(location, "/",
                      absl::StrReplaceAll(key, {{"%", "%25"}, {"#", "%23"}, {"?", "%3F"}}));
}

absl::Status Put(Store& store, std::string_view key, const std::optional<std::string>& value) {
  const auto contents = [&](const Handle*) -> absl::StatusOr<Store::Contents> {
    return value ? Store::Contents(std::vector{*value}) : std::nullopt;
  };
  return At(store.Update(key, /*needs_current=*/false, contents), Locate(store, key));
}

absl::StatusOr<std::vector<std::string>> ListRecursively(const Store& store,
                                                         const std::string& folder) {
  std::vector<std::string> keys;
  for (std::vector<std::string> pending = {""}; !pending.empty();) {
    const std::string below = std::move(pending.back());
    pending.pop_back();
    // Deeper than the key of any chunk: a link has made a loop.
    if (std::ranges::count(below, '/') > std::ptrdiff_t{2} * kMaxRank) {
      return DataLoss(Locate(store, folder + below), ": folders are nested too deeply");
    }
    IXFORM_ASSIGN_OR_RETURN(const auto names,
                            At(store.List(folder + below), Locate(store, folder + below)));
    for (const std::string& name : names)
      (name.ends_with('/') ? pending : keys).push_back(below + name);
  }
  return keys;
}

}  // namespace internal
}  // namespace ixform
