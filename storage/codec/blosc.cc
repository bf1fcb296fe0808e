// Blosc 1. A frame is a header, a table of where each block starts, and blocks that decode alone.

#include <blosc.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/codec/blosc_block.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/store/handles.h"

namespace ixform::internal {
namespace {

constexpr Index kHeaderBytes = BLOSC_MIN_HEADER_LENGTH;

// Of the blocks that the library chooses, decoded.
constexpr Index kSmallBlockBytes = Index{16} << 10;
constexpr Index kUsualBlockBytes = Index{128} << 10;

// The header and the table of blocks, as far as they have been read.
class FrameStart {
 public:
  explicit FrameStart(const Handle& stored) : stored_(stored) {}

  // Reads on until it holds `size` bytes, which the frame must have.
  absl::Status Reach(Index size) {
    const Index held = std::ssize(bytes_);
    if (size <= held) return absl::OkStatus();
    bytes_.resize(size);
    return stored_.Read({{held, absl::MakeSpan(bytes_).subspan(held)}});
  }

  BloscHeader header() const { return Load<BloscHeader>(bytes_.data()); }

  // Where each block is stored.
  absl::StatusOr<std::vector<ByteRange>> ReadTable() {
    const BloscHeader header = this->header();
    const auto count = CeilDiv<Index>(header.decoded_size, header.block_size);
    const Index table_end = kHeaderBytes + 4 * count;
    if (table_end > header.stored_size) return DataLoss("the table of blocks is cut short");
    IXFORM_RETURN_IF_ERROR(Reach(table_end));
    std::vector<int32_t> starts(count);
    std::memcpy(starts.data(), &bytes_[kHeaderBytes], 4 * count);
    // A threaded encoder stores blocks in the order that they finish.
    std::vector<int32_t> sorted = starts;
    sorted.push_back(header.stored_size);
    std::ranges::sort(sorted);
    if (sorted[0] < table_end || sorted.back() > header.stored_size ||
        std::ranges::adjacent_find(sorted) != sorted.end()) {
      return DataLoss("the table of blocks is damaged");
    }
    std::vector<ByteRange> blocks;
    blocks.reserve(count);
    for (const Index start : starts)
      blocks.push_back({start, *std::ranges::upper_bound(sorted, start) - start});
    return blocks;
  }

 private:
  const Handle& stored_;
  absl::InlinedVector<std::byte, 256> bytes_;
};

// The stored blocks that hold some parts of a frame. From far away they come in one wave, and
// otherwise a few at a time, so that they are still in the cache when they are decoded.
class NeededBlocks {
 public:
  NeededBlocks(const Handle& stored, Index block_size, absl::Span<const ByteRange> table,
               absl::Span<const ReadRequest> parts)
      : stored_(stored), table_(table) {
    if (stored.data() != nullptr) return;
    for (const auto& [offset, into] : parts) {
      const Index first = std::max(offset / block_size, blocks_.empty() ? 0 : blocks_.back() + 1);
      const auto end = CeilDiv<Index>(offset + std::ssize(into), block_size);
      for (Index block = first; block < end; ++block) blocks_.push_back(block);
    }
    places_.resize(blocks_.size());
    wave_ = stored.internal_is_near() ? CeilDiv(kUsualBlockBytes, block_size) : std::ssize(blocks_);
  }

  // Each call asks for the next of them. The bytes last until the one after.
  absl::StatusOr<Bytes> Next(Index block) {
    const auto [offset, size] = table_[block];
    if (stored_.data() != nullptr) return Bytes(stored_.data() + offset, size);
    if (next_ % wave_ == 0)
      IXFORM_RETURN_IF_ERROR(Fetch(next_, std::min(next_ + wave_, std::ssize(blocks_))));
    return Bytes(fetched_.data() + places_[next_++], size);
  }

 private:
  absl::Status Fetch(Index begin, Index end) {
    absl::InlinedVector<Index, 8> order(end - begin);
    std::iota(order.begin(), order.end(), begin);
    std::ranges::sort(order, {}, [&](Index i) { return table_[blocks_[i]].offset; });
    Index size = 0;
    for (const Index i : order) {
      places_[i] = size;
      size += table_[blocks_[i]].size;
    }
    fetched_ = Buffer(size);
    absl::InlinedVector<ReadRequest, 8> requests;
    for (const Index i : order) {
      const auto [offset, length] = table_[blocks_[i]];
      if (!requests.empty() &&
          requests.back().offset + std::ssize(requests.back().into) == offset) {
        MutableBytes& into = requests.back().into;
        into = {into.data(), into.size() + length};
      } else {
        requests.push_back({offset, fetched_.span().subspan(places_[i], length)});
      }
    }
    return stored_.Read(requests);
  }

  const Handle& stored_;
  const absl::Span<const ByteRange> table_;
  std::vector<Index> blocks_;
  std::vector<Index> places_;  // In `fetched_`, of those that it holds.
  Index wave_ = 1;
  Index next_ = 0;
  Buffer fetched_;
};

// Where the last of the parts that reach into a range of decoded bytes ends, within that range.
Index LastWanted(absl::Span<const ReadRequest> parts, ByteRange range) {
  const ReadRequest& last =
      *(std::ranges::lower_bound(parts, range.end(), {}, &ReadRequest::offset) - 1);
  return std::min(last.offset + std::ssize(last.into), range.end()) - range.offset;
}

// A block stays in the cache until it is unshuffled, so only the parts themselves reach memory.
absl::Status DecodeBlocks(const Handle& stored, FrameStart& start,
                          absl::Span<const ReadRequest> parts) {
  const BloscHeader header = start.header();
  IXFORM_ASSIGN_OR_RETURN(const std::vector<ByteRange> table, start.ReadTable());
  NeededBlocks blocks(stored, header.block_size, table, parts);
  BloscBlockDecoder decoder(header);
  ByteRange held;
  for (auto [offset, into] : parts) {
    for (Index size = 0; !into.empty(); offset += size, into.remove_prefix(size)) {
      if (offset >= held.end()) {
        const Index block = offset / header.block_size;
        held.offset = block * header.block_size;
        held.size = std::min<Index>(header.block_size, header.decoded_size - held.offset);
        IXFORM_ASSIGN_OR_RETURN(const Bytes bytes, blocks.Next(block));
        if (offset == held.offset && std::ssize(into) >= held.size) {
          size = held.size;
          IXFORM_RETURN_IF_ERROR(decoder.DecodeInto(bytes, into.first(size)));
          continue;
        }
        IXFORM_RETURN_IF_ERROR(decoder.Decode(bytes, held.size, LastWanted(parts, held)));
      }
      size = std::min(std::ssize(into), held.end() - offset);
      decoder.CopyOut(offset - held.offset, into.first(size));
    }
  }
  return absl::OkStatus();
}

// 0 for none, 1 for bytes and 2 for bits, from any of the spellings in use.
int ShuffleOption(const Json& options, Index item_size) {
  const std::string word = absl::AsciiStrToLower(ToText(Member(options, "shuffle")));
  if (word.starts_with("no")) return BLOSC_NOSHUFFLE;
  if (word.starts_with("bit")) return BLOSC_BITSHUFFLE;
  const int number = IntegerOption(options, "shuffle", BLOSC_SHUFFLE);
  if (number >= BLOSC_NOSHUFFLE && number <= BLOSC_BITSHUFFLE) return number;
  // numcodecs writes -1 for "choose".
  return item_size == 1 ? BLOSC_BITSHUFFLE : BLOSC_SHUFFLE;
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
        shuffle_(ShuffleOption(options, item_size_)),
        block_size_(std::max(0, IntegerOption(options, "blocksize", 0))) {}

  absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const override {
    // z5 once left spare bytes after the frame.
    if (std::ssize(encoded) >= kHeaderBytes)
      encoded =
          encoded.subspan(0, static_cast<uint32_t>(Load<BloscHeader>(encoded.data()).stored_size));
    size_t declared = 0;
    if (blosc_cbuffer_validate(encoded.data(), encoded.size(), &declared) != 0) {
      return DataLoss("the header is damaged, or does not match the stored length of ",
                      encoded.size(), " bytes");
    }
    if (declared > decoded.size()) return DoesNotFit(decoded);
    const auto size = static_cast<Index>(declared);
    const auto header = Load<BloscHeader>(encoded.data());
    if (size > 0 && BloscBlockDecoder::IsDirect(header)) {
      IXFORM_ASSIGN_OR_RETURN(const bool is_done,
                              DecodeParts(MemoryHandle(encoded), size, {{0, decoded.first(size)}}));
      if (is_done) return size;
    }
    if (blosc_decompress_ctx(encoded.data(), decoded.data(), size, 1) != size)
      return BloscRefusal(header);
    return size;
  }

  absl::StatusOr<bool> DecodeParts(const Handle& stored, Index decoded_size,
                                   absl::Span<const ReadRequest> parts) const override {
    if (stored.size() < kHeaderBytes) return false;
    FrameStart start(stored);
    IXFORM_RETURN_IF_ERROR(start.Reach(std::min(TableSize(decoded_size), stored.size())));
    const BloscHeader header = start.header();
    // Decode names what is wrong with a header that does not fit.
    if (header.version != BLOSC_VERSION_FORMAT || header.decoded_size != decoded_size ||
        header.stored_size > stored.size())
      return false;
    if ((header.flags & BLOSC_MEMCPYED) != 0) {
      if (header.stored_size != kHeaderBytes + decoded_size) return false;
      IXFORM_RETURN_IF_ERROR(WindowHandle(stored, {kHeaderBytes, decoded_size}).Read(parts));
      return true;
    }
    if (header.block_size <= 0 || header.block_size > decoded_size) return false;
    IXFORM_RETURN_IF_ERROR(DecodeBlocks(stored, start, parts));
    return true;
  }

  std::optional<CodecBlocks> EncodedBlocks(Index decoded_size) const override {
    return CodecBlocks{TableSize(decoded_size), std::max<Index>(block_size_, kUsualBlockBytes)};
  }

  bool LooksWhole(Bytes encoded, Index decoded_size) const override {
    size_t size = 0;
    return blosc_cbuffer_validate(encoded.data(), encoded.size(), &size) == 0 &&
           size == static_cast<size_t>(decoded_size);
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
  // Errs on the large side, so that one read gets it all.
  Index TableSize(Index decoded_size) const {
    constexpr Index kSmallestBlockBytes = 128;
    const Index block_size =
        block_size_ == 0
            ? kSmallBlockBytes
            : std::clamp<Index>(block_size_ / 2, kSmallestBlockBytes, kSmallBlockBytes);
    return kHeaderBytes + 4 * CeilDiv(decoded_size, block_size);
  }

  std::string compressor_;
  int level_;
  int item_size_;
  int shuffle_;
  int block_size_;
};

absl::Status CompleteBloscOptions(Json& options, const CodecInput& input) {
  constexpr std::string_view kShuffles[] = {"noshuffle", "shuffle", "bitshuffle"};
  // Not snappy, which numcodecs is built without.
  constexpr std::string_view kCompressors[] = {"blosclz", "lz4", "lz4hc", "zlib", "zstd"};
  IXFORM_RETURN_IF_ERROR(ApplyDefaults({{"cname", "zstd"},
                                        {"clevel", 5},
                                        {"shuffle", "shuffle"},
                                        {"typesize", input.dtype.item_size()},
                                        {"blocksize", 0}},
                                       options));
  const std::string compressor = absl::AsciiStrToLower(ToText(options["cname"]));
  if (std::ranges::count(kCompressors, compressor) == 0) {
    return InvalidArgument("\"cname\" is ", Brief(options["cname"]), ", not one of ",
                           absl::StrJoin(kCompressors, ", "));
  }
  IXFORM_RETURN_IF_ERROR(CheckRange(options, "clevel", 0, 9));
  const int shuffle = ShuffleOption(options, input.dtype.item_size());
  options["shuffle"] = input.zarr_format == 3 ? Json(kShuffles[shuffle]) : Json(shuffle);
  options["cname"] = compressor;
  options["typesize"] = std::max(options["typesize"].get<int>(), 1);
  options["blocksize"] = std::max(options["blocksize"].get<int>(), 0);
  if (input.zarr_format == 2) options.erase("typesize");
  return CheckChunkSize(input, BLOSC_MAX_BUFFERSIZE);
}

// The first four parameters are versions and sizes.
void BloscOptionsFromHdf5(absl::Span<const unsigned> parameters, Json& options) {
  if (parameters.size() > 4) options["clevel"] = parameters[4];
  if (parameters.size() > 5) options["shuffle"] = parameters[5];
}

}  // namespace

void AddBlosc(CodecTable& table) {
  table["blosc"] = {.factory = Construct<Blosc>,
                    .kind = CodecKind::kBytesToBytes,
                    .complete_options = CompleteBloscOptions,
                    .hdf5_filter = 32001,
                    .hdf5_options = BloscOptionsFromHdf5,
                    .element_options = {"typesize"}};
}

}  // namespace ixform::internal
