#include "ixform/storage/chunked/chunk_format.h"

#include <limits>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/store/handles.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

absl::Span<std::string_view> AsStrings(MutableBytes elements) {
  return {reinterpret_cast<std::string_view*>(elements.data()),
          elements.size() / sizeof(std::string_view)};
}

// The format of vlen-utf8 and vlen-bytes: a count, then each length and text. Numbers have 32 bits.
absl::Status SplitStrings(std::string_view packed, absl::Span<std::string_view> strings) {
  const auto take_number = [&]() -> std::optional<size_t> {
    if (packed.size() < 4) return std::nullopt;
    packed.remove_prefix(4);
    return Load<uint32_t>(packed.data() - 4);
  };
  if (take_number() != strings.size())
    return DataLoss("the chunk does not hold the ", strings.size(),
                    " strings that its shape needs");
  for (std::string_view& text : strings) {
    const std::optional<size_t> length = take_number();
    if (!length || *length > packed.size()) return DataLoss("a string passes the end of the chunk");
    text = packed.substr(0, *length);
    packed.remove_prefix(*length);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> JoinStrings(absl::Span<const std::string_view> strings) {
  std::string packed;
  const auto put_number = [&](size_t number) {
    packed.append(reinterpret_cast<const char*>(&number), 4);
  };
  put_number(strings.size());
  for (const std::string_view text : strings) {
    if (static_cast<Index>(packed.size() + text.size()) + 4 > kMaxChunkBytes) {
      return InvalidArgument("the strings of one chunk pass the limit of ", kMaxChunkBytes,
                             " bytes");
    }
    put_number(text.size());
    packed += text;
  }
  return packed;
}

}  // namespace

absl::StatusOr<ChunkFormat> ChunkFormat::Plain(const DataType& dtype, IndexSpan shape) {
  const Index bytes = SaturatingProduct(shape, dtype.item_size());
  if (bytes > kMaxChunkBytes) {
    return InvalidArgument("a chunk of ", dtype.name(), " with shape ", Tuple(shape),
                           " is past the limit of ", kMaxChunkBytes, " bytes");
  }
  return ChunkFormat{
      dtype, {shape.begin(), shape.end()}, ContiguousStrides(shape, dtype.item_size()), bytes};
}

void ChunkFormat::SetOrder(absl::Span<const int> order) {
  Index stride = dtype.item_size();
  for (size_t i = order.size(); i-- > 0;) {
    byte_strides[order[i]] = stride;
    stride *= shape[order[i]];
  }
}

const ChunkFormat& ChunkFormat::innermost() const {
  return shard ? shard->inner.innermost() : *this;
}

absl::StatusOr<DecodedChunk> DecodeStrings(const ChunkFormat& format, const Handle& stored,
                                           StringPool* pool) {
  // Too little room means decoding again, and room that is not used is never touched.
  constexpr Index kUsualLongest = 64;
  DecodedChunk chunk{Buffer(format.decoded_bytes)};
  const absl::Span<std::string_view> strings = AsStrings(chunk.elements.span());
  IXFORM_ASSIGN_OR_RETURN(
      const Bytes packed,
      format.codecs.DecodeUnsized(stored, chunk.text, kUsualLongest * std::ssize(strings)));
  IXFORM_RETURN_IF_ERROR(
      SplitStrings(pool != nullptr ? pool->Keep(AsText(packed)) : AsText(packed), strings));
  return chunk;
}

absl::StatusOr<DecodedChunk> DecodeChunk(const ChunkFormat& format, const Handle& stored,
                                         absl::Span<const ByteRange> needed) {
  if (format.dtype.is_variable_length()) return DecodeStrings(format, stored);
  DecodedChunk chunk{Buffer(format.decoded_bytes)};
  absl::InlinedVector<ReadRequest, 8> parts;
  for (const ByteRange& range : needed)
    parts.push_back({range.offset, chunk.elements.span().subspan(range.offset, range.size)});
  IXFORM_RETURN_IF_ERROR(
      format.codecs.Decode(stored, format.decoded_bytes, chunk.elements.data(), parts));
  if (needed.empty()) SwapBytes(format.swap_unit, chunk.elements.data(), format.decoded_bytes);
  for (const ByteRange& range : needed)
    SwapBytes(format.swap_unit, chunk.elements.data() + range.offset, range.size);
  return chunk;
}

absl::StatusOr<std::string> EncodeChunk(const ChunkFormat& format, MutableBytes elements) {
  if (format.dtype.is_variable_length()) {
    IXFORM_ASSIGN_OR_RETURN(const std::string packed, JoinStrings(AsStrings(elements)));
    return format.codecs.Encode(AsBytes(packed));
  }
  SwapBytes(format.swap_unit, elements.data(), format.decoded_bytes);
  return format.codecs.Encode(elements);
}

absl::Status OpenShard::Open(const ChunkFormat& format, const Handle& stored) {
  format_ = format.shard.get();
  data_ = &stored;
  if (format_->find) return absl::OkStatus();
  if (!format.codecs.empty()) {
    IXFORM_ASSIGN_OR_RETURN(const Bytes bytes, format.codecs.DecodeUnsized(stored, undone_bytes_));
    undone_ = std::make_unique<MemoryHandle>(bytes);
    data_ = undone_.get();
  }
  const Index size = format_->index_bytes;
  if (data_->size() < size)
    return DataLoss("the shard has ", data_->size(), " bytes, but its index alone needs ", size);
  const WindowHandle index(*data_, {format_->index_first ? 0 : data_->size() - size, size});
  IXFORM_ASSIGN_OR_RETURN(index_, At(DecodeChunk(format_->index, index), "shard index"));
  return absl::OkStatus();
}

absl::StatusOr<std::optional<ByteRange>> OpenShard::Find(IndexSpan chunk) const {
  const std::byte* entry = index_.elements.data() + Dot(chunk, format_->index.byte_strides);
  const auto offset = Load<uint64_t>(entry);
  const auto size = Load<uint64_t>(entry + format_->index.byte_strides.back());
  if ((offset & size) == std::numeric_limits<uint64_t>::max()) return std::nullopt;
  const Index data_start = format_->index_first ? format_->index_bytes : 0;
  const Index data_end = data_start + data_->size() - format_->index_bytes;
  if (Wide{offset} < data_start || Wide{offset} + size > data_end) {
    return DataLoss("shard index: inner chunk ", Tuple(chunk), " has ", size, " bytes at ", offset,
                    ", but the shard's data lies from ", data_start, " to ", data_end);
  }
  return ByteRange{static_cast<Index>(offset), static_cast<Index>(size)};
}

}  // namespace ixform::internal
