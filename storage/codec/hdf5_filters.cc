// The HDF5 filters LZ4 and bitshuffle, which only decode. A compressed chunk of either is its
// decoded size in 8 bytes, the size of a block in 4, and each block after its stored size in 4.
// Those numbers are big-endian.

#include <lz4.h>
#include <zstd.h>

#include <algorithm>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/codec/shuffled.h"

namespace ixform::internal {
namespace {

class BlockReader {
 public:
  explicit BlockReader(Bytes bytes) : rest_(bytes) {}

  absl::StatusOr<Bytes> Take(Index size) {
    if (size > std::ssize(rest_)) return Damaged();
    const Bytes taken = rest_.first(size);
    rest_.remove_prefix(size);
    return taken;
  }

  absl::StatusOr<Index> TakeNumber(Index size) {
    IXFORM_ASSIGN_OR_RETURN(const Bytes digits, Take(size));
    uint64_t number = 0;
    for (const std::byte digit : digits) number = number << 8 | static_cast<uint64_t>(digit);
    if (!FitsIndex(number)) return Damaged();
    return static_cast<Index>(number);
  }

  absl::StatusOr<Bytes> TakeBlock() {
    IXFORM_ASSIGN_OR_RETURN(const Index size, TakeNumber(4));
    return Take(size);
  }

 private:
  Bytes rest_;
};

bool DecodeLz4(Bytes block, MutableBytes out) {
  return block.size() <= LZ4_MAX_INPUT_SIZE && out.size() <= LZ4_MAX_INPUT_SIZE &&
         LZ4_decompress_safe(reinterpret_cast<const char*>(block.data()),
                             reinterpret_cast<char*>(out.data()), static_cast<int>(block.size()),
                             static_cast<int>(out.size())) == std::ssize(out);
}

class Lz4Filter : public Codec {
 public:
  Lz4Filter(const Json& /*options*/, const CodecInput& /*input*/) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    BlockReader reader(encoded);
    IXFORM_ASSIGN_OR_RETURN(const Index size, reader.TakeNumber(8));
    IXFORM_ASSIGN_OR_RETURN(const Index block_size, reader.TakeNumber(4));
    if (size > std::ssize(decoded)) return DoesNotFit(decoded);
    if (block_size == 0 && size > 0) return Damaged();
    for (Index at = 0; at < size; at += block_size) {
      const MutableBytes out = decoded.first(size).subspan(at, block_size);
      IXFORM_ASSIGN_OR_RETURN(const Bytes block, reader.TakeBlock());
      // A block that would not shrink is stored as it is.
      if (block.size() == out.size()) {
        std::ranges::copy(block, out.begin());
      } else if (!DecodeLz4(block, out)) {
        return Damaged();
      }
    }
    return size;
  }
};

// Elements past the last multiple of 8 follow the blocks as they are.
class Bitshuffle : public Codec {
 public:
  static constexpr int kUncompressed = 0;
  static constexpr int kLz4 = 2;
  static constexpr int kZstd = 3;

  Bitshuffle(const Json& options, const CodecInput& input)
      : item_size_(
            IntegerOption(options, "elementsize", static_cast<int>(input.dtype.item_size()))),
        block_items_(IntegerOption(options, "blocksize", 0)),
        compression_(IntegerOption(options, "compression", kUncompressed)) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    if (compression_ != kUncompressed && compression_ != kLz4 && compression_ != kZstd)
      return Unsupported("the compression ", compression_, " is not supported");
    if (item_size_ <= 0) return DataLoss("the element size is ", item_size_);
    BlockReader reader(encoded);
    Index size = std::ssize(encoded);
    Index block_size = block_items_ * item_size_;
    if (compression_ != kUncompressed) {
      IXFORM_ASSIGN_OR_RETURN(size, reader.TakeNumber(8));
      IXFORM_ASSIGN_OR_RETURN(block_size, reader.TakeNumber(4));
    }
    if (size > std::ssize(decoded)) return DoesNotFit(decoded);
    const Index group = 8 * item_size_;
    // The format's default is about 8 KiB, and at least 128 elements.
    if (block_size == 0) block_size = std::max<Index>(8192 / group, 16) * group;
    if (block_size < 0 || block_size % group != 0) return Damaged();
    const MutableBytes shuffled = decoded.first(size / group * group);
    const Index room = std::min(block_size, std::ssize(shuffled));
    const Buffer scratch(2 * room);
    for (Index at = 0; at < std::ssize(shuffled); at += block_size) {
      const MutableBytes out = shuffled.subspan(at, block_size);
      const MutableBytes bits = scratch.span().first(out.size());
      IXFORM_RETURN_IF_ERROR(ReadBlock(reader, bits));
      ShuffledBytes::OfBits(bits, item_size_, scratch.data() + room).CopyOut(0, out);
    }
    IXFORM_ASSIGN_OR_RETURN(const Bytes rest, reader.Take(size - std::ssize(shuffled)));
    std::ranges::copy(rest, decoded.begin() + shuffled.size());
    return size;
  }

 private:
  absl::Status ReadBlock(BlockReader& reader, MutableBytes out) const {
    if (compression_ == kUncompressed) {
      IXFORM_ASSIGN_OR_RETURN(const Bytes block, reader.Take(std::ssize(out)));
      std::ranges::copy(block, out.begin());
      return absl::OkStatus();
    }
    IXFORM_ASSIGN_OR_RETURN(const Bytes block, reader.TakeBlock());
    const bool is_whole =
        compression_ == kLz4
            ? DecodeLz4(block, out)
            : ZSTD_decompress(out.data(), out.size(), block.data(), block.size()) == out.size();
    return is_whole ? absl::OkStatus() : Damaged();
  }

  Index item_size_;
  Index block_items_;
  int compression_;
};

// The first two parameters are the version of the library.
void BitshuffleFromHdf5(absl::Span<const unsigned> parameters, Json& options) {
  if (parameters.size() > 2) options["elementsize"] = parameters[2];
  if (parameters.size() > 3) options["blocksize"] = parameters[3];
  if (parameters.size() > 4) options["compression"] = parameters[4];
}

absl::Status RefuseInZarr(Json& /*options*/, const CodecInput& /*input*/) {
  return InvalidArgument("it is a filter of HDF5, which readers of Zarr do not have");
}

}  // namespace

void AddHdf5Filters(CodecTable& table) {
  table["hdf5_lz4"] = {.factory = Construct<Lz4Filter>,
                       .kind = CodecKind::kBytesToBytes,
                       .complete_options = RefuseInZarr,
                       .hdf5_filter = 32004};
  table["hdf5_bitshuffle"] = {.factory = Construct<Bitshuffle>,
                              .kind = CodecKind::kBytesToBytes,
                              .complete_options = RefuseInZarr,
                              .hdf5_filter = 32008,
                              .hdf5_options = BitshuffleFromHdf5};
}

}  // namespace ixform::internal
