// How one stored object holds a box of elements, in any format.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ixform/resolve/chunk_grid.h"
#include "ixform/storage/array.h"
#include "ixform/storage/codec/chain.h"
#include "ixform/storage/data_type.h"

namespace ixform::internal {

struct ShardFormat;

struct ChunkFormat {
  // In C order, with no codecs.
  static absl::StatusOr<ChunkFormat> Plain(const DataType& dtype, IndexSpan shape);

  // Lays the dimensions out from `order[0]`, the slowest, to the fastest.
  void SetOrder(absl::Span<const int> order);

  // Whether the stored bytes are the elements.
  bool is_raw() const { return codecs.empty() && !dtype.is_variable_length(); }

  // The format of the units that are decoded.
  const ChunkFormat& innermost() const;

  DataType dtype;
  RankVector<Index> shape;
  RankVector<Index> byte_strides;  // Once decoded.
  Index decoded_bytes = 0;
  int swap_unit = 1;  // Above 1 if the decoded bytes are big-endian.
  CodecChain codecs;

  // If set, `codecs` decodes to a shard, and not to elements.
  std::shared_ptr<const ShardFormat> shard;
};

// Where a chunk lies in its shard. The format is null if it is absent, and lives as the shard's
// does.
struct PlacedChunk {
  ByteRange range;
  const ChunkFormat* format = nullptr;
};

struct ShardFormat {
  ChunkGrid grid;
  ChunkFormat inner;

  // An array of uint64 whose shape is the number of chunks along each dimension, and then 2.
  ChunkFormat index;
  Index index_bytes = 0;  // As stored.
  bool index_first = false;

  // The element that an absent chunk holds, if that is not the array's fill value.
  std::optional<std::string> absent;

  // In place of `index`, for a format that has a table of its own, as a page of a TIFF does. It may
  // read the shard.
  std::function<absl::StatusOr<std::vector<PlacedChunk>>(const Handle& shard,
                                                         absl::Span<const IndexSpan> chunks)>
      find;
};

// A decoded chunk. Variable-length elements point into `text` or into the handle's memory.
struct DecodedChunk {
  Buffer elements;
  Buffer text;
};

// If `needed` is not empty, the other bytes of the result may be left unset.
absl::StatusOr<DecodedChunk> DecodeChunk(const ChunkFormat& format, const Handle& stored,
                                         absl::Span<const ByteRange> needed = {});

// For variable-length elements. With a pool they point into that, which then has all their text.
absl::StatusOr<DecodedChunk> DecodeStrings(const ChunkFormat& format, const Handle& stored,
                                           StringPool* pool = nullptr);

// Leaves `elements` in the stored byte order.
absl::StatusOr<std::string> EncodeChunk(const ChunkFormat& format, MutableBytes elements);

// A shard with its index read.
class OpenShard {
 public:
  // Both arguments must outlive it.
  absl::Status Open(const ChunkFormat& format, const Handle& stored);

  const Handle& data() const { return *data_; }

  // Where an inner chunk lies in data(), or nothing if it is absent.
  absl::StatusOr<std::optional<ByteRange>> Find(IndexSpan chunk) const;

 private:
  const ShardFormat* format_ = nullptr;
  const Handle* data_ = nullptr;
  Buffer undone_bytes_;
  std::unique_ptr<Handle> undone_;
  DecodedChunk index_;
};

}  // namespace ixform::internal
