// What is parsed from a file, such as a zip's directory, kept in step with the file.

#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/context/io_lock.h"
#include "ixform/storage/file.h"
#include "ixform/storage/store/read_scope.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

// It is thread-safe.
template <class T>
class FollowedFile {
 public:
  struct Parsed {
    T contents;
    std::string version;
    bool is_settled = true;
    std::chrono::steady_clock::time_point first_seen;
  };
  using Shared = std::shared_ptr<const Parsed>;
  using Parser = absl::StatusOr<T> (*)(const OpenedFile&);

  // `parse` reads `first_read` first. Adopt must succeed once before any other call.
  FollowedFile(File file, Parser parse, ByteRange first_read)
      : file_(std::move(file)), parse_(parse), first_read_(first_read) {}

  const File& file() const { return file_; }

  Shared Last() const {
    const std::scoped_lock lock(mutex_);
    return last_;
  }

  // For the version that the caller has opened.
  absl::StatusOr<Shared> Adopt(const OpenedFile& opened) const {
    const std::string version = opened.handle->version();
    Shared last = Last();
    const bool is_same = last && !version.empty() && last->version == version;
    if (is_same && last->is_settled) return last;
    // A file system whose clock runs ahead would otherwise have it parsed again without end.
    constexpr std::chrono::seconds kCoarsestTick(2);
    const auto now = std::chrono::steady_clock::now();
    const auto first_seen = is_same ? last->first_seen : now;
    const bool is_settled = opened.handle->is_settled() || now - first_seen > kCoarsestTick;
    IXFORM_ASSIGN_OR_RETURN(T contents, parse_(opened));
    auto parsed =
        std::make_shared<const Parsed>(std::move(contents), version, is_settled, first_seen);
    Shared replaced = parsed;  // Destroyed outside the lock.
    const std::scoped_lock lock(mutex_);
    last_.swap(replaced);
    return parsed;
  }

  // Asks the store for the version. A file that has none is taken not to change.
  absl::StatusOr<Shared> Current() const {
    Shared last = Last();
    if (last->version.empty()) return last;
    IXFORM_ASSIGN_OR_RETURN(const auto version, file_.store()->FindVersion(file_.key()));
    if (last->is_settled && version == last->version) return last;
    return Replace(last);
  }

  // Runs `open` on a version that was current when the enclosing read began. Outside a read, it
  // spends no round trip on a server, and takes the version that was seen last.
  absl::StatusOr<std::unique_ptr<Handle>> OpenKey(
      absl::FunctionRef<absl::StatusOr<std::unique_ptr<Handle>>(const Shared&)> open) const {
    const std::optional<Time> start = ReadScope::Start();
    if (file_.store()->traits().requests_in_flight == 0) {
      IXFORM_ASSIGN_OR_RETURN(const Shared current, start ? CurrentSince(*start) : Current());
      return open(current);
    }
    if (!start || confirmed_.load() >= *start) return open(Last());
    Shared last = Last();
    absl::StatusOr<std::unique_ptr<Handle>> handle;
    // The read's first caller asks beside its own request, and the others wait for that answer.
    const bool is_first = asked_.exchange(ReadScope::Clock::now()) < *start;
    constexpr int kAnyNumber = 1 << 20;
    IXFORM_RETURN_IF_ERROR(ParallelFor(is_first ? 2 : 1, {2, kAnyNumber}, [&](Index i) {
      if (i == 1) return CurrentSince(*start).status();
      handle = open(last);
      return absl::OkStatus();
    }));
    IXFORM_ASSIGN_OR_RETURN(const Shared current, CurrentSince(*start));
    if (current != last) return open(current);
    return handle;
  }

  // For when `stale` is known to be out of date. One thread fetches the new version for all.
  absl::StatusOr<Shared> Replace(const Shared& stale) const {
    IXFORM_RETURN_IF_ERROR(replacing_.Hold([&]() -> absl::Status {
      if (Last() != stale) return absl::OkStatus();
      IXFORM_ASSIGN_OR_RETURN(const OpenedFile opened, Open());
      return Adopt(opened).status();
    }));
    return Last();
  }

  // NotFound would pass for a missing member.
  absl::StatusOr<OpenedFile> Open() const {
    absl::StatusOr<OpenedFile> opened = file_.Open(first_read_);
    if (absl::IsNotFound(opened.status())) return DataLoss(file_.location(), " is gone");
    return opened;
  }

 private:
  using Time = ReadScope::Clock::time_point;

  absl::StatusOr<Shared> CurrentSince(Time start) const {
    if (confirmed_.load() >= start) return Last();
    IXFORM_RETURN_IF_ERROR(confirming_.Hold([&]() -> absl::Status {
      if (confirmed_.load() >= start) return absl::OkStatus();
      const Time now = ReadScope::Clock::now();
      IXFORM_RETURN_IF_ERROR(Current().status());
      confirmed_ = now;
      return absl::OkStatus();
    }));
    return Last();
  }

  const File file_;
  const Parser parse_;
  const ByteRange first_read_;
  mutable IoLock replacing_;
  mutable IoLock confirming_;
  mutable std::atomic<Time> asked_ = Time();
  mutable std::atomic<Time> confirmed_ = Time();
  mutable ForkSafeMutex mutex_;
  mutable Shared last_;
};

}  // namespace ixform::internal
