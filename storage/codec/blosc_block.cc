#include "ixform/storage/codec/blosc_block.h"

#include <blosc.h>
#include <lz4.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/element/numbers.h"

namespace ixform::internal {
namespace {

static_assert(sizeof(BloscHeader) == BLOSC_MIN_HEADER_LENGTH);

constexpr unsigned kReservedFlag = 0x08;
constexpr unsigned kUnsplitFlag = 0x10;

int CompressorOf(const BloscHeader& header) { return header.flags >> 5; }

// A block is one compressed stream, or one for each byte of an item.
Index CountStreams(const BloscHeader& header, Index size) {
  constexpr Index kFewestItemsToSplit = 128;
  const bool is_split = (header.flags & kUnsplitFlag) == 0 && size == header.block_size &&
                        size / header.item_size >= kFewestItemsToSplit;
  return is_split ? header.item_size : 1;
}

}  // namespace

absl::Status BloscRefusal(const BloscHeader& header) {
  const char* library = blosc_cbuffer_complib(&header);
  return DataLoss("cannot decode the data, which the header says is ",
                  library != nullptr ? library : "of an unknown kind");
}

bool BloscBlockDecoder::IsDirect(const BloscHeader& header) {
  const int compressor = CompressorOf(header);
  return (compressor == BLOSC_LZ4_FORMAT || compressor == BLOSC_ZSTD_FORMAT ||
          compressor == BLOSC_ZLIB_FORMAT) &&
         header.compressor_version == 1 && (header.flags & kReservedFlag) == 0 &&
         std::has_single_bit(header.item_size) && header.item_size <= 8;
}

BloscBlockDecoder::BloscBlockDecoder(const BloscHeader& header)
    : header_(header),
      is_shuffled_((header.flags & BLOSC_DOSHUFFLE) != 0 && header.item_size > 1),
      has_bit_rows_(!is_shuffled_ && (header.flags & BLOSC_DOBITSHUFFLE) != 0),
      window_(Index{header.block_size} * (has_bit_rows_ ? 2 : 1)) {}

absl::Status BloscBlockDecoder::Decode(Bytes stored, Index size, Index wanted) {
  if (!IsDirect(header_)) return DecodeByLibrary(stored, size);
  const MutableBytes room = window_.span().first(size);
  // Blosc leaves a block as it is unless the number of its items is a multiple of 8.
  const Index items = size / header_.item_size;
  if (!has_bit_rows_ || items == 0 || items % 8 != 0) return Decode(stored, room, wanted);
  IXFORM_RETURN_IF_ERROR(Decode(stored, room, size));
  decoded_ = ShuffledBytes::OfBits(room, header_.item_size, room.end());
  return absl::OkStatus();
}

absl::Status BloscBlockDecoder::DecodeInto(Bytes stored, MutableBytes into) {
  const Index size = std::ssize(into);
  if (IsDirect(header_) && !is_shuffled_ && !has_bit_rows_) return Decode(stored, into, size);
  IXFORM_RETURN_IF_ERROR(Decode(stored, size, size));
  CopyOut(0, into);
  return absl::OkStatus();
}

absl::Status BloscBlockDecoder::Decode(Bytes stored, MutableBytes room, Index wanted) {
  const Index streams = CountStreams(header_, std::ssize(room));
  const Index each = std::ssize(room) / streams;
  if (each * streams != std::ssize(room)) return Damaged();
  decoded_ = ShuffledBytes::Of(room, is_shuffled_ ? header_.item_size : 1);
  const bool are_planes = is_shuffled_ && streams > 1;
  for (Index i = 0; i < streams; ++i) {
    if (stored.size() < sizeof(int32_t)) return Damaged();
    const auto length = Load<int32_t>(stored.data());
    stored.remove_prefix(sizeof(int32_t));
    if (length <= 0 || length > std::ssize(stored)) return Damaged();
    const Bytes stream = stored.first(length);
    stored.remove_prefix(length);
    const Index needed = are_planes     ? CeilDiv(wanted, streams)
                         : is_shuffled_ ? each
                                        : std::min(wanted - i * each, each);
    if (are_planes && length == each) {
      decoded_.planes[i] = stream.data();
    } else if (needed > 0) {
      IXFORM_RETURN_IF_ERROR(DecodeStream(stream, room.subspan(i * each, each), needed));
    }
  }
  return absl::OkStatus();
}

absl::Status BloscBlockDecoder::DecodeStream(Bytes stream, MutableBytes room, Index wanted) const {
  // What would not get shorter is stored as it is.
  if (stream.size() == room.size()) {
    std::memcpy(room.data(), stream.data(), wanted);
    return absl::OkStatus();
  }
  if (CompressorOf(header_) != BLOSC_LZ4_FORMAT) {
    const absl::StatusOr<Index> made = CompressorOf(header_) == BLOSC_ZSTD_FORMAT
                                           ? DecodeZstd(stream, room)
                                           : DecodeDeflate(stream, room);
    return made.ok() && *made == std::ssize(room) ? absl::OkStatus() : BloscRefusal(header_);
  }
  const char* from = AsText(stream).data();
  auto* to = reinterpret_cast<char*>(room.data());
  const auto length = static_cast<int>(stream.size());
  // LZ4 copies the match at which it stops byte by byte, and a very short stream has long matches.
  constexpr Index kMostRatioToStopEarly = 8;
  const bool stops_early =
      wanted < std::ssize(room) && std::ssize(room) < kMostRatioToStopEarly * length;
  const auto size = static_cast<int>(stops_early ? wanted : std::ssize(room));
  const int made = stops_early ? LZ4_decompress_safe_partial(from, to, length, size, size)
                               : LZ4_decompress_safe(from, to, length, size);
  return made == size ? absl::OkStatus() : BloscRefusal(header_);
}

// It is given a frame that has this block alone.
absl::Status BloscBlockDecoder::DecodeByLibrary(Bytes stored, Index size) {
  constexpr int32_t kStart = sizeof(BloscHeader) + sizeof(int32_t);
  BloscHeader header = header_;
  header.decoded_size = static_cast<int32_t>(size);
  header.stored_size = kStart + static_cast<int32_t>(stored.size());
  const Buffer frame(header.stored_size);
  std::memcpy(frame.data(), &header, sizeof header);
  std::memcpy(frame.data() + sizeof header, &kStart, sizeof kStart);
  std::memcpy(frame.data() + kStart, stored.data(), stored.size());
  if (blosc_decompress_ctx(frame.data(), window_.data(), header.block_size, 1) != size)
    return BloscRefusal(header);
  decoded_ = ShuffledBytes::Of(window_.span().first(size), 1);
  return absl::OkStatus();
}

}  // namespace ixform::internal
