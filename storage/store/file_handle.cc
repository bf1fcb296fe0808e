#include "ixform/storage/store/file_handle.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstring>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/base/system.h"
#include "ixform/storage/base/system_error.h"
#include "ixform/storage/read_stats.h"
#include "ixform/storage/store/file_stamp.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

namespace {

// Whether reads may have to wait, on a file system that cannot say so for each.
enum class Waiting : std::uint8_t { kAsk, kNever, kAlways };

// How many of the first requests are cheaper to read as one range, and to copy again.
size_t CountCloseTogether(absl::Span<const ReadRequest> requests) {
  constexpr Index kBytesWorthACall = 2048;
  constexpr Index kMostBytes = Index{128} << 10;
  size_t count = 0;
  for (Index end = requests[0].offset; count < requests.size(); ++count) {
    const auto& [offset, into] = requests[count];
    const Index next_end = offset + std::ssize(into);
    if (offset < end || next_end - end >= kBytesWorthACall ||
        next_end - requests[0].offset > kMostBytes) {
      break;
    }
    end = next_end;
  }
  return count;
}

class FileHandle : public Handle {
 public:
  explicit FileHandle(int descriptor) : descriptor_(descriptor) {}
  FileHandle(const FileHandle&) = delete;
  ~FileHandle() override { close(descriptor_); }

  absl::Status Measure() {
    struct stat status = {};
    if (fstat(descriptor_, &status) != 0) return SystemError("stat");
    if (S_ISDIR(status.st_mode)) return DataLoss("it is a folder, not a file");
    if (!S_ISREG(status.st_mode)) return DataLoss("it is not a regular file");
    stamp_ = FileStamp::Of(status);
    is_settled_ = stamp_.IsSettled();
    return absl::OkStatus();
  }

  Index size() const override { return static_cast<Index>(stamp_.size); }
  std::string version() const override { return stamp_.ToString(); }
  bool is_settled() const override { return is_settled_; }
  bool internal_is_near() const override { return true; }
  int internal_descriptor() const override { return descriptor_; }

  // Requests that follow one another in the file share a system call, and so do short ones that lie
  // close together.
  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    absl::InlinedVector<iovec, 8> parts;
    for (size_t i = 0; i < requests.size();) {
      if (const size_t count = CountCloseTogether(requests.subspan(i)); count > 1) {
        IXFORM_RETURN_IF_ERROR(ReadThroughBuffer(requests.subspan(i, count)));
        i += count;
        continue;
      }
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
  absl::Status ReadThroughBuffer(absl::Span<const ReadRequest> requests) const {
    const Index start = requests[0].offset;
    const Buffer buffer(requests.back().offset + std::ssize(requests.back().into) - start);
    iovec whole{buffer.data(), buffer.span().size()};
    if (whole.iov_len > 0) IXFORM_RETURN_IF_ERROR(ReadParts(start, {&whole, 1}));
    for (const auto& [offset, into] : requests) {
      if (!into.empty()) std::memcpy(into.data(), buffer.data() + (offset - start), into.size());
    }
    return absl::OkStatus();
  }

  // A read that the page cache cannot serve lends out its core, so that more can be in flight.
  ssize_t ReadSome(Index offset, absl::Span<iovec> parts) const {
    if (waiting_ == Waiting::kAsk) {
      const ssize_t got = ReadScatteredIfCached(descriptor_, parts, offset);
      if (got > 0) return got;
      if (got < 0 && errno != EAGAIN)
        waiting_ = IsInMemory(descriptor_) ? Waiting::kNever : Waiting::kAlways;
    }
    if (waiting_ == Waiting::kNever) return ReadScattered(descriptor_, parts, offset);
    std::optional<IoWait> wait(std::in_place);
    const ssize_t got = ReadScattered(descriptor_, parts, offset);
    const int error = errno;
    wait.reset();
    errno = error;
    return got;
  }

  absl::Status ReadParts(Index offset, absl::Span<iovec> parts) const {
    while (!parts.empty()) {
      ssize_t got = ReadSome(offset, parts);
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) return SystemError("read");
      if (got == 0) return DataLoss("the file ends early, at byte ", offset);
      CountRequest(got);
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
  FileStamp stamp_;
  bool is_settled_ = false;
  mutable std::atomic<Waiting> waiting_ = Waiting::kAsk;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Handle>> AdoptFile(int descriptor) {
  if (descriptor < 0) return SystemError("open");
  auto handle = std::make_unique<FileHandle>(descriptor);
  IXFORM_RETURN_IF_ERROR(handle->Measure());
  return handle;
}

absl::StatusOr<std::unique_ptr<Handle>> OpenFile(const std::string& path) {
  return At(AdoptFile(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)), path);
}

}  // namespace ixform::internal
