// Blosc 1. A frame is a header, a table of where each block starts, and blocks that decode alone.

#include <blosc.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/strings/ascii.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/store/handles.h"

namespace ixform::internal {
namespace {

constexpr Index kHeaderBytes = BLOSC_MIN_HEADER_LENGTH;

absl::Status Undecodable(Bytes frame) {
  const char* library = blosc_cbuffer_complib(frame.data());
  return DataLoss("cannot decode the data, which the header says is ",
                  library != nullptr ? library : "of an unknown kind");
}

struct Header {
  uint8_t version;
  uint8_t compressor_version;
  uint8_t flags;
  uint8_t item_size;
  int32_t decoded_size;
  int32_t block_size;
  int32_t stored_size;
};
static_assert(sizeof(Header) == kHeaderBytes);

// Where each block is stored.
absl::StatusOr<std::vector<ByteRange>> ReadTable(const Handle& stored, const Header& header) {
  const auto count = CeilDiv<Index>(header.decoded_size, header.block_size);
  const Index table_end = kHeaderBytes + 4 * count;
  if (table_end > stored.size()) return DataLoss("the table of blocks is cut short");
  std::vector<int32_t> starts(count);
  IXFORM_RETURN_IF_ERROR(stored.Read(
      {{kHeaderBytes, MutableBytes(reinterpret_cast<std::byte*>(starts.data()), 4 * count)}}));
  // A threaded encoder stores blocks in the order that they finish.
  std::vector<int32_t> sorted = starts;
  sorted.push_back(header.stored_size);
  std::ranges::sort(sorted);
  if (sorted[0] < table_end || sorted.back() > stored.size() ||
      std::ranges::adjacent_find(sorted) != sorted.end()) {
    return DataLoss("the table of blocks is damaged");
  }
  std::vector<ByteRange> blocks;
  blocks.reserve(count);
  for (const Index start : starts)
    blocks.push_back({start, *std::ranges::upper_bound(sorted, start) - start});
  return blocks;
}

// Decodes neighbouring blocks, of `size` bytes in all, by giving them a frame of their own.
absl::Status DecodeBlocks(const Handle& stored, Header header, absl::Span<const ByteRange> blocks,
                          Index size, MutableBytes room) {
  Index at = kHeaderBytes + 4 * std::ssize(blocks);
  header.decoded_size = static_cast<int32_t>(size);
  header.stored_size = static_cast<int32_t>(at);
  for (const ByteRange& block : blocks) header.stored_size += static_cast<int32_t>(block.size);
  const Buffer frame(header.stored_size);
  std::memcpy(frame.data(), &header, kHeaderBytes);
  absl::InlinedVector<ReadRequest, 8> requests;
  for (const ByteRange& block : blocks) {
    std::memcpy(frame.data() + kHeaderBytes + 4 * requests.size(), &at, 4);
    requests.push_back({block.offset, frame.span().subspan(at, block.size)});
    at += block.size;
  }
  IXFORM_RETURN_IF_ERROR(stored.Read(requests));
  return blosc_decompress_ctx(frame.data(), room.data(), room.size(), 1) == size
             ? absl::OkStatus()
             : Undecodable(frame.span());
}

// Goes through a window that stays in the cache, so only the parts themselves reach memory.
absl::Status DecodeThroughWindow(const Handle& stored, const Header& header,
                                 absl::Span<const ReadRequest> parts) {
  constexpr Index kWindowBytes = Index{128} << 10;
  IXFORM_ASSIGN_OR_RETURN(const std::vector<ByteRange> blocks, ReadTable(stored, header));
  const Index block_size = header.block_size;
  const Index most = CeilDiv(kWindowBytes, block_size);
  const Buffer window(most * block_size);
  ByteRange held;
  for (size_t i = 0; i < parts.size(); ++i) {
    for (auto [offset, into] = parts[i]; !into.empty();) {
      if (offset >= held.end()) {
        const Index first = offset / block_size;
        Index count = 0;
        for (size_t j = i;
             j < parts.size() && count < most && parts[j].offset / block_size <= first + count;
             ++j) {
          count = std::min(
              most, CeilDiv(parts[j].offset + std::ssize(parts[j].into), block_size) - first);
        }
        held = {first * block_size,
                std::min(count * block_size, header.decoded_size - first * block_size)};
        IXFORM_RETURN_IF_ERROR(DecodeBlocks(stored, header,
                                            {&blocks[first], static_cast<size_t>(count)}, held.size,
                                            window.span()));
      }
      const Index size = std::min(std::ssize(into), held.end() - offset);
      std::memcpy(into.data(), window.data() + (offset - held.offset), size);
      into.remove_prefix(size);
      offset += size;
    }
  }
  return absl::OkStatus();
}

class Blosc : public Codec {
 public:
  Blosc(const Json& options, const CodecInput& input)
      : compressor_(absl::AsciiStrToLower(ToText(Member(options, "cname")))),
        level_(IntegerOption(options, "clevel", 5)),
        item_size_(std::max(1, IntegerOption(options, "typesize",
                                             input.dtype.is_variable_length()
                                                 ? 1
                                                 : static_cast<int>(input.dtype.item_size())))),
        shuffle_(BloscShuffle(options, item_size_)),
        block_size_(std::max(0, IntegerOption(options, "blocksize", 0))) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    size_t declared = 0;
    if (blosc_cbuffer_validate(encoded.data(), encoded.size(), &declared) != 0) {
      return DataLoss("the header is damaged, or does not match the stored length of ",
                      encoded.size(), " bytes");
    }
    if (declared > decoded.size()) return DoesNotFit(decoded);
    const auto size = static_cast<Index>(declared);
    if (blosc_decompress_ctx(encoded.data(), decoded.data(), size, 1) != size)
      return Undecodable(encoded);
    return size;
  }

  absl::StatusOr<bool> DecodeParts(const Handle& stored, Index decoded_size,
                                   absl::Span<const ReadRequest> parts) const override {
    if (stored.size() < kHeaderBytes) return false;
    Header header;
    IXFORM_RETURN_IF_ERROR(
        stored.Read({{0, MutableBytes(reinterpret_cast<std::byte*>(&header), kHeaderBytes)}}));
    // Decode names what is wrong with a header that does not fit.
    if (header.version != BLOSC_VERSION_FORMAT || header.decoded_size != decoded_size ||
        header.stored_size != stored.size())
      return false;
    if ((header.flags & BLOSC_MEMCPYED) != 0) {
      if (stored.size() != kHeaderBytes + decoded_size) return false;
      IXFORM_RETURN_IF_ERROR(WindowHandle(stored, {kHeaderBytes, decoded_size}).Read(parts));
      return true;
    }
    if (header.block_size <= 0 || header.block_size >= decoded_size) return false;
    IXFORM_RETURN_IF_ERROR(DecodeThroughWindow(stored, header, parts));
    return true;
  }

  absl::StatusOr<std::string> Encode(Bytes decoded) const override {
    const char* compressor = compressor_.empty() ? "lz4" : compressor_.c_str();
    if (blosc_compname_to_compcode(compressor) < 0)
      return Unsupported("the compressor \"", compressor, "\" is not supported");
    if (level_ < 0 || level_ > 9)
      return InvalidArgument("the level ", level_, " is not from 0 to 9");
    if (decoded.size() > BLOSC_MAX_BUFFERSIZE)
      return InvalidArgument("a chunk of ", decoded.size(), " bytes is too large");
    const Buffer out(static_cast<Index>(decoded.size()) + BLOSC_MAX_OVERHEAD);
    const int size =
        blosc_compress_ctx(level_, shuffle_, item_size_, decoded.size(), decoded.data(), out.data(),
                           out.span().size(), compressor, block_size_, 1);
    if (size <= 0) return InvalidArgument("cannot encode the chunk");
    return std::string(AsText(out.span().first(size)));
  }

 private:
  std::string compressor_;
  int level_;
  int item_size_;
  int shuffle_;
  int block_size_;
};

}  // namespace

int BloscShuffle(const Json& options, Index item_size) {
  const std::string word = absl::AsciiStrToLower(ToText(Member(options, "shuffle")));
  if (word.starts_with("no")) return BLOSC_NOSHUFFLE;
  if (word.starts_with("bit")) return BLOSC_BITSHUFFLE;
  const int number = IntegerOption(options, "shuffle", BLOSC_SHUFFLE);
  if (number >= BLOSC_NOSHUFFLE && number <= BLOSC_BITSHUFFLE) return number;
  // numcodecs writes -1 for "choose".
  return item_size == 1 ? BLOSC_BITSHUFFLE : BLOSC_SHUFFLE;
}

void AddBlosc(CodecTable& table) { table["blosc"] = Construct<Blosc>; }

}  // namespace ixform::internal
