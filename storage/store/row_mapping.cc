#include "ixform/storage/store/row_mapping.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "ixform/storage/base/system.h"
#include "ixform/storage/read_stats.h"

namespace ixform::internal {

RowMapping::~RowMapping() {
  if (start_ != nullptr) munmap(start_, size_);
}

bool RowMapping::Pays(const Handle& file, Index rows) {
  // Mapping this many cached bytes takes about as long as one call of read().
  constexpr Index kBytesForOneCall = Index{16} << 10;
  constexpr Index kCallsToMap = 64;
  if (has_failed_ || file.internal_descriptor() < 0) return false;
  if (start_ != nullptr) return true;
  rows_read_ += rows;
  if (rows_read_ < kCallsToMap + file.size() / kBytesForOneCall) return false;
  void* const made =
      mmap(nullptr, file.size(), PROT_READ, MAP_SHARED, file.internal_descriptor(), 0);
  if (made == MAP_FAILED) {
    has_failed_ = true;
    return false;
  }
  madvise(made, file.size(), MADV_RANDOM);
  size_ = file.size();
  std::byte* none = nullptr;
  if (!start_.compare_exchange_strong(none, static_cast<std::byte*>(made))) munmap(made, size_);
  return true;
}

bool RowMapping::IsCached(const Handle& file, Index offset) {
  std::byte byte{};
  const iovec part{&byte, 1};
  if (ReadScatteredIfCached(file.internal_descriptor(), {&part, 1}, offset) == 1) return true;
  return errno != EAGAIN && IsInMemory(file.internal_descriptor());
}

absl::Status RowMapping::Read(const Handle& file, absl::Span<const ReadRequest> rows) {
  constexpr size_t kCacheLine = 64;
  constexpr size_t kMostPrefetched = 2 * kCacheLine;
  std::array<iovec, kBatch> from;
  std::array<iovec, kBatch> to;
  size_t places = 0;
  ssize_t total = 0;
  std::byte* const start = start_;
  const std::byte* end_of_last = nullptr;
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto& [offset, into] = rows[i];
    from[i] = {start + offset, into.size()};
    // The misses of the processor's cache then overlap. A prefetch never faults.
    for (size_t at = 0; at < std::min(into.size(), kMostPrefetched); at += kCacheLine) {
      __builtin_prefetch(start + offset + at);
    }
    if (into.data() != end_of_last) to[places++] = {into.data(), 0};
    to[places - 1].iov_len += into.size();
    end_of_last = into.data() + into.size();
    total += std::ssize(into);
  }
  if (CopyWithoutSignals({from.data(), rows.size()}, {to.data(), places}) == total) {
    CountRequest(total);
    return absl::OkStatus();
  }
  has_failed_ = true;
  return file.Read(rows);
}

}  // namespace ixform::internal
