// Decodes one block of a Blosc 1 frame. The library does that only by way of buffers of its own,
// and with a new decompressor each time, so the usual kinds of block are taken apart here.

#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "ixform/storage/base/buffer.h"
#include "ixform/storage/codec/shuffled.h"

namespace ixform::internal {

struct BloscHeader {
  uint8_t version;
  uint8_t compressor_version;
  uint8_t flags;
  uint8_t item_size;
  int32_t decoded_size;
  int32_t block_size;
  int32_t stored_size;
};

// For a frame that the library refuses.
absl::Status BloscRefusal(const BloscHeader& header);

class BloscBlockDecoder {
 public:
  // Whether the library has no part in decoding such a frame.
  static bool IsDirect(const BloscHeader& header);

  // The size of a block is from 1 to that of the decoded frame.
  explicit BloscBlockDecoder(const BloscHeader& header);

  // Makes at least the first `wanted` of a block's `size` bytes ready for CopyOut. `stored` must
  // last until the next call.
  absl::Status Decode(Bytes stored, Index size, Index wanted);
  void CopyOut(Index offset, MutableBytes into) const { decoded_.CopyOut(offset, into); }

  // All of a block, with no copy if it is not shuffled.
  absl::Status DecodeInto(Bytes stored, MutableBytes into);

 private:
  absl::Status Decode(Bytes stored, MutableBytes room, Index wanted);
  absl::Status DecodeStream(Bytes stream, MutableBytes room, Index wanted) const;
  absl::Status DecodeByLibrary(Bytes stored, Index size);

  const BloscHeader header_;
  const bool is_shuffled_;
  const bool has_bit_rows_;
  const Buffer window_;
  ShuffledBytes decoded_;
};

}  // namespace ixform::internal
