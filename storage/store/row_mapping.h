// Gathers many short rows of a local file with one system call, where reading takes one for each.
//
// The file is mapped, but only the kernel touches the mapping. So a file that is cut short makes a
// call fail, and raises no signal.

#pragma once

#include <atomic>
#include <cstddef>

#include "ixform/storage/store.h"

namespace ixform::internal {

// It belongs to one version of one file, and holds no descriptor. It is thread-safe.
class RowMapping {
 public:
  // The most rows that Read takes.
  static constexpr size_t kBatch = 256;

  RowMapping() = default;
  RowMapping(const RowMapping&) = delete;
  ~RowMapping();

  // Whether to use it for about so many rows. Touching a fresh mapping costs more than reading, so
  // the file is mapped only once reading rows has cost as much.
  bool Pays(const Handle& file, Index rows);

  // Whether a byte needs no disk. Faults wait for it one by one, where reads wait side by side.
  static bool IsCached(const Handle& file, Index offset);

  // Only after Pays. The rows lie inside the file.
  absl::Status Read(const Handle& file, absl::Span<const ReadRequest> rows);

 private:
  std::atomic<std::byte*> start_ = nullptr;
  std::atomic<Index> size_ = 0;
  std::atomic<Index> rows_read_ = 0;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace ixform::internal
