// Blosc 1. A frame is a header, a table of where each block starts, and blocks that decode alone.

#include <blosc.h>

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/internal/numbers.h"
#include "ixform/storage/store/handles.h"

namespace ixform::internal {
namespace {

constexpr Index kHeaderBytes = BLOSC_MIN_HEADER_LENGTH;

// Checks the header, which is all that this reads, against the stored length.
absl::StatusOr<Index> DecodedSize(Bytes frame) {
  size_t size = 0;
  if (blosc_cbuffer_validate(frame.data(), frame.size(), &size) != 0) {
    return DataLoss("the header is damaged, or does not match the stored length of ", frame.size(),
                    " bytes");
  }
  return static_cast<Index>(size);
}

absl::Status Undecodable(Bytes frame) {
  const char* library = blosc_cbuffer_complib(frame.data());
  return DataLoss("cannot decode the data, which the header says is ",
                  library != nullptr ? library : "of an unknown kind");
}

// Widens ranges to whole blocks, and merges those that then meet.
std::vector<ByteRange> ToBlocks(absl::Span<const ByteRange> ranges, Index block_size, Index total) {
  std::vector<ByteRange> blocks;
  for (const ByteRange& range : ranges) {
    const Index start = range.offset / block_size * block_size;
    if (blocks.empty() || start > blocks.back().end()) blocks.push_back({start, 0});
    blocks.back().size =
        std::min(total, CeilDiv(range.end(), block_size) * block_size) - blocks.back().offset;
  }
  return blocks;
}

// Reads the table and the given blocks to their places in `frame`.
absl::Status FetchBlocks(const Handle& stored, absl::Span<const ByteRange> blocks, Index block_size,
                         Index total, MutableBytes frame) {
  const Index count = CeilDiv(total, block_size);
  const Index table_end = kHeaderBytes + 4 * count;
  if (table_end > stored.size()) return DataLoss("the table of blocks is cut short");
  IXFORM_RETURN_IF_ERROR(stored.Read({{kHeaderBytes, frame.subspan(kHeaderBytes, 4 * count)}}));
  const auto start_of = [&](Index block) -> Index {
    return Load<int32_t>(&frame[kHeaderBytes + 4 * block]);
  };
  // A threaded encoder stores blocks in the order that they finish.
  std::vector<Index> starts = {stored.size()};
  for (Index block = 0; block < count; ++block) starts.push_back(start_of(block));
  std::ranges::sort(starts);
  if (starts[0] < table_end || starts.back() > stored.size() ||
      std::ranges::adjacent_find(starts) != starts.end()) {
    return DataLoss("the table of blocks is damaged");
  }
  std::vector<ReadRequest> requests;
  for (const ByteRange& range : blocks) {
    for (Index block = range.offset / block_size; block * block_size < range.end(); ++block) {
      const Index start = start_of(block);
      requests.push_back(
          {start, frame.subspan(start, *std::ranges::upper_bound(starts, start) - start)});
    }
  }
  return stored.Read(requests);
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
    IXFORM_ASSIGN_OR_RETURN(const Index size, DecodedSize(encoded));
    if (size > static_cast<Index>(decoded.size())) return DoesNotFit(decoded);
    if (blosc_decompress_ctx(encoded.data(), decoded.data(), size, 1) != size)
      return Undecodable(encoded);
    return size;
  }

  absl::StatusOr<bool> DecodeRanges(const Handle& stored, absl::Span<const ByteRange> needed,
                                    MutableBytes decoded) const override {
    if (stored.size() < kHeaderBytes) return false;
    // Only the parts that are needed get filled.
    const Buffer copy = stored.data() == nullptr ? Buffer(stored.size()) : Buffer();
    if (stored.data() == nullptr)
      IXFORM_RETURN_IF_ERROR(stored.Read({{0, copy.span().first(kHeaderBytes)}}));
    const Bytes frame(stored.data() == nullptr ? copy.data() : stored.data(), stored.size());
    IXFORM_ASSIGN_OR_RETURN(const Index total, DecodedSize(frame));
    const bool is_plain_copy = (static_cast<int>(frame[2]) & BLOSC_MEMCPYED) != 0;
    const Index item_size = Load<uint8_t>(&frame[3]);
    const Index block_size = Load<int32_t>(&frame[8]);
    if (total != static_cast<Index>(decoded.size())) return false;
    if (is_plain_copy && stored.size() == kHeaderBytes + total) {
      std::vector<ReadRequest> requests;
      for (const ByteRange& range : needed)
        requests.push_back(
            {kHeaderBytes + range.offset, decoded.subspan(range.offset, range.size)});
      IXFORM_RETURN_IF_ERROR(stored.Read(requests));
      return true;
    }
    if (is_plain_copy || item_size == 0 || block_size <= 0 || block_size % item_size != 0 ||
        total % item_size != 0)
      return false;
    const std::vector<ByteRange> blocks = ToBlocks(needed, block_size, total);
    if (blocks[0].size == total) return false;
    if (stored.data() == nullptr)
      IXFORM_RETURN_IF_ERROR(FetchBlocks(stored, blocks, block_size, total, copy.span()));
    for (const ByteRange& range : blocks) {
      if (blosc_getitem(frame.data(), static_cast<int>(range.offset / item_size),
                        static_cast<int>(range.size / item_size),
                        &decoded[range.offset]) != range.size) {
        return Undecodable(frame);
      }
    }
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
