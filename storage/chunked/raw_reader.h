// Reads an uncompressed array that lies inside a file, by byte range.

#pragma once

#include <functional>
#include <memory>
#include <string>

#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/storage/scatter/slabs.h"
#include "ixform/storage/store/row_mapping.h"

namespace ixform::internal {

struct RawLayout {
  // In the file.
  RankVector<Index> ByteStrides() const;

  // Of the slabs that it is read in.
  RankVector<Index> SlabShape() const;

  DataType dtype;
  RankVector<Index> shape;
  Index offset = 0;
  int swap_unit = 1;  // Above 1 if the elements are big-endian.
  bool fortran_order = false;

  // If not 0, the bytes from one index of the first dimension to the next. Others' data may lie
  // between them.
  Index record_size = 0;

  friend bool operator==(const RawLayout&, const RawLayout&) = default;
};

// It belongs to one version of the file, and holds nothing open. It is thread-safe.
class RawReader {
 public:
  // Gives the file for one slab. It is called from several threads at once.
  using Opener = std::function<absl::StatusOr<std::shared_ptr<const Handle>>(ByteRange first_read)>;

  static absl::StatusOr<std::unique_ptr<RawReader>> Create(RawLayout layout,
                                                           const Store::Traits& traits,
                                                           const Context& context);

  const RawLayout& layout() const { return layout_; }
  const ChunkGrid& slabs() const { return array_.grid; }
  int concurrency() const { return array_.Width(kMaxFiniteIndex, array_.chunk_bytes); }

  // Bytes that are needed and lie past the end of the file are an error.
  absl::Status Read(const Handle& file, absl::Span<const Transfer> transfers) const;
  absl::Status Read(Opener open, absl::Span<const Transfer> transfers) const;

  // The engine for chunks, with the slabs as its chunks. It must not outlive this.
  std::shared_ptr<const ChunkedSource> MakeEngine(Opener open) const;

 private:
  class Slabs;

  absl::StatusOr<bool> TryReadingRows(const Handle& file, const Transfer& transfer) const;
  absl::StatusOr<bool> GatherIfCached(const Handle& file, absl::Span<const ReadRequest> rows) const;
  void Swap(absl::Span<const ReadRequest> rows) const;

  RawLayout layout_;
  RankVector<Index> strides_;
  Index end_ = 0;  // Of the last element.
  ChunkedArray array_;
  mutable RowMapping mapping_;
};

}  // namespace ixform::internal
