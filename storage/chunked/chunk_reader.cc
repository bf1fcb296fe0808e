#include "ixform/storage/chunked/chunk_reader.h"

#include <algorithm>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/chunked/remote_object.h"
#include "ixform/storage/read_stats.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/scatter/pattern.h"
#include "ixform/storage/store/handles.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// From this mean length on, a request for each row costs less than a second copy of the bytes.
constexpr Index kRowBytesForFile = 2048;
constexpr Index kRowBytesForCodec = 256;

using Patterns = absl::InlinedVector<Pattern, 1>;
using Rows = absl::InlinedVector<ReadRequest, 4>;

Patterns MakePatterns(const ChunkFormat& format, absl::Span<const Transfer> transfers) {
  Patterns patterns;
  patterns.reserve(transfers.size());
  for (const Transfer& transfer : transfers)
    patterns.emplace_back(transfer, format.byte_strides, format.dtype.item_size());
  return patterns;
}

std::vector<ByteRange> NeededRanges(const Patterns& patterns, Index gap) {
  std::vector<ByteRange> ranges;
  for (const Pattern& pattern : patterns) pattern.AddStoredRanges(gap, ranges);
  MergeRanges(gap, ranges);
  return ranges;
}

// Fetching the table before the blocks costs a round trip, in which the link could have brought
// this chunk and all those that are in flight beside it.
bool BlocksPay(const ReadState& state, const ChunkFormat& format, const Patterns& patterns,
               Index block_size, Index stored_size) {
  std::vector<ByteRange> blocks = NeededRanges(patterns, block_size / 2);
  for (ByteRange& range : blocks) {
    const Index start = range.offset / block_size * block_size;
    range = {start,
             std::min(CeilDiv(range.end(), block_size) * block_size, format.decoded_bytes) - start};
  }
  MergeRanges(0, blocks);
  Index unneeded = format.decoded_bytes;
  for (const ByteRange& range : blocks) unneeded -= range.size;
  if (unneeded < format.decoded_bytes / 4) return false;
  const auto saved = static_cast<Index>(Wide{stored_size} * unneeded / format.decoded_bytes);
  const Index beside = std::min<Index>(state.chunks, state.traits.requests_in_flight);
  return saved > std::ssize(blocks) * state.traits.merge_gap &&
         saved >= state.RoundTripBytes() / std::max<Index>(beside, 1);
}

// The rows of all the patterns in stored order, if it pays to decode them straight to their places.
Rows DirectRows(const ReadState& state, const ChunkFormat& format, const Patterns& patterns) {
  if (format.dtype.is_variable_length()) return {};
  Index count = 0;
  Index bytes = 0;
  for (const Pattern& pattern : patterns) {
    if (pattern.feeds_sink()) return {};
    count += pattern.CountRows();
    bytes += pattern.total_bytes();
  }
  const bool are_long = bytes / count >= (format.is_raw() ? kRowBytesForFile : kRowBytesForCodec);
  if (bytes > format.decoded_bytes) return {};
  if (count > 1 && (!are_long || (state.is_remote() && format.is_raw()))) return {};
  Rows rows;
  rows.reserve(count);
  for (const Pattern& pattern : patterns)
    pattern.ForEachRow([&](Index offset, MutableBytes row) { rows.push_back({offset, row}); });
  if (!std::ranges::is_sorted(rows, {}, &ReadRequest::offset))
    std::ranges::sort(rows, {}, &ReadRequest::offset);
  const auto overlap = [](const ReadRequest& a, const ReadRequest& b) {
    return a.offset + std::ssize(a.into) > b.offset;
  };
  if (std::ranges::adjacent_find(rows, overlap) != rows.end()) rows.clear();
  return rows;
}

absl::Status DecodeRows(const ChunkFormat& format, const Handle& stored,
                        absl::Span<const ReadRequest> rows) {
  std::byte* whole =
      std::ssize(rows[0].into) == format.decoded_bytes ? rows[0].into.data() : nullptr;
  IXFORM_RETURN_IF_ERROR(format.codecs.Decode(stored, format.decoded_bytes, whole, rows));
  for (const ReadRequest& row : rows)
    SwapBytes(format.swap_unit, row.into.data(), std::ssize(row.into));
  return absl::OkStatus();
}

absl::Status DecodeNeeded(const ReadState& state, const ChunkFormat& format, const Handle& stored,
                          const Patterns& patterns) {
  const auto scatter = [&](const std::byte* elements) {
    for (const Pattern& pattern : patterns) pattern.CopyToMemory(elements);
    return absl::OkStatus();
  };
  // A sink may need its elements aligned.
  if (format.is_raw() && format.swap_unit == 1 && stored.data() != nullptr &&
      stored.size() == format.decoded_bytes &&
      std::ranges::none_of(patterns, &Pattern::feeds_sink)) {
    return scatter(stored.data());
  }
  if (const Rows rows = DirectRows(state, format, patterns); !rows.empty())
    return DecodeRows(format, stored, rows);
  const Index gap = format.is_raw() ? state.traits.merge_gap : Store::Traits().merge_gap;
  // Working out the parts of a tiny chunk would cost more than decoding the rest.
  const bool is_tiny = !format.is_raw() && format.decoded_bytes <= gap;
  IXFORM_ASSIGN_OR_RETURN(const DecodedChunk chunk,
                          is_tiny ? DecodeChunk(format, stored)
                                  : DecodeChunk(format, stored, NeededRanges(patterns, gap)));
  return scatter(chunk.elements.data());
}

// Whether one transfer takes so many of a chunk's strings that it had best keep all their text.
bool TakesMostStrings(const ChunkFormat& format, absl::Span<const Transfer> transfers) {
  const Placement& memory = transfers[0].memory;
  return transfers.size() == 1 && memory.strings != nullptr && !memory.internal_sink &&
         format.dtype.is_variable_length() &&
         SaturatingProduct(transfers[0].source.domain().shape()) >
             SaturatingProduct(format.shape) / 8 * 7;
}

absl::Status DecodeAllStrings(const ChunkFormat& format, const Handle& stored, Transfer transfer) {
  StringPool& pool = *std::exchange(transfer.memory.strings, nullptr);
  IXFORM_ASSIGN_OR_RETURN(const DecodedChunk chunk, DecodeStrings(format, stored, &pool));
  Pattern(transfer, format.byte_strides, format.dtype.item_size())
      .CopyToMemory(chunk.elements.data());
  return absl::OkStatus();
}

// The cache holds chunks in C order, so that a hit needs no format, and so no I/O.
absl::Status DecodeAndCache(const ReadState& state, const ChunkFormat& format, const Handle& stored,
                            const Patterns& patterns, const std::string& key) {
  IXFORM_ASSIGN_OR_RETURN(const DecodedChunk chunk, DecodeChunk(format, stored));
  for (const Pattern& pattern : patterns) pattern.CopyToMemory(chunk.elements.data());
  auto kept = std::make_shared<std::string>(format.decoded_bytes, '\0');
  IXFORM_RETURN_IF_ERROR(
      CopyArray({format.dtype, chunk.elements.data(), format.shape, format.byte_strides},
                {format.dtype, AsMutableBytes(*kept).data(), format.shape,
                 ContiguousStrides(format.shape, format.dtype.item_size())}));
  state.cache->Put(key, std::move(kept), state.cache_version);
  return absl::OkStatus();
}

bool IsToBeCached(const ReadState& state, const ChunkFormat& format, const Patterns& patterns) {
  if (!state.caches_partly_used) return state.caches_all;
  Index used = 0;
  for (const Pattern& pattern : patterns) used += pattern.total_bytes();
  return used < format.decoded_bytes;
}

}  // namespace

bool ReadCached(const ReadState& state, IndexSpan shape, absl::Span<const Transfer> transfers,
                const std::string& cache_key) {
  const Index item_size = state.array.dtype.item_size();
  const ChunkCache::Chunk cached = state.cache->Find(cache_key);
  if (!cached || std::ssize(*cached) != Product(shape, item_size)) return false;
  const RankVector<Index> strides = ContiguousStrides(shape, item_size);
  for (const Transfer& transfer : transfers)
    Pattern(transfer, strides, item_size).CopyToMemory(AsBytes(*cached).data());
  CountCacheHit();
  return true;
}

absl::Status ReadAbsent(const ReadState& state, absl::Span<const Transfer> transfers,
                        std::string_view fill) {
  if (state.array.absent_is_error) return absl::NotFoundError("the chunk is missing");
  for (const Transfer& transfer : transfers) state.array.Fill(transfer, fill);
  return absl::OkStatus();
}

std::optional<ByteRange> FirstPartToFetch(const ReadState& state, const ChunkFormat& format,
                                          absl::Span<const Transfer> transfers,
                                          std::optional<Index> stored_size) {
  if (state.caches_all || state.caches_partly_used || format.dtype.is_variable_length())
    return std::nullopt;
  const Index gap = state.traits.merge_gap;
  if (format.is_raw()) {
    const ByteRange first = NeededRanges(MakePatterns(format, transfers), gap)[0];
    return first.size < format.decoded_bytes ? std::optional(first) : std::nullopt;
  }
  const std::optional<CodecBlocks> blocks = format.codecs.EncodedBlocks(format.decoded_bytes);
  if (!blocks || blocks->block_size >= format.decoded_bytes) return std::nullopt;
  const Index size = stored_size.value_or(format.decoded_bytes / 2);
  if (!BlocksPay(state, format, MakePatterns(format, transfers), blocks->block_size, size))
    return std::nullopt;
  return ByteRange{0, std::min(blocks->table_size, size)};
}

absl::Status ReadChunk(const ReadState& state, const ChunkFormat& format, const Stored& stored,
                       absl::Span<const Transfer> transfers, const std::string& cache_key) {
  const Handle* input = &stored.handle;
  std::optional<IndexedHandle> with_table;
  Buffer fetched;
  std::optional<MemoryHandle> whole;
  if (input->data() == nullptr && !format.is_raw()) {
    const bool is_far = stored.remote != nullptr;
    const std::optional<ByteRange> table =
        is_far ? FirstPartToFetch(state, format, transfers, input->size()) : std::nullopt;
    // Picking through compressed bytes would cost a wait, and a turn for a core, at each step.
    const bool is_fetched_first = is_far ? input->size() <= 2 * format.decoded_bytes
                                         : input->size() <= kSmallFileBytes && HasWaitedForIo();
    if (table) {
      IXFORM_ASSIGN_OR_RETURN(ChunkCache::Chunk bytes,
                              stored.remote->ReadIndex({stored.offset, table->size}));
      input = &with_table.emplace(*input, 0, std::move(bytes));
    } else if (is_fetched_first) {
      IXFORM_ASSIGN_OR_RETURN(const Bytes bytes, ReadAll(*input, fetched));
      input = &whole.emplace(bytes);
    }
  }
  IXFORM_ASSIGN_OR_RETURN(const Lease core, format.is_raw() ? Lease() : state.executor.LeaseCore());
  CountDecodedChunk();
  if (TakesMostStrings(format, transfers)) return DecodeAllStrings(format, *input, transfers[0]);
  const Patterns patterns = MakePatterns(format, transfers);
  return IsToBeCached(state, format, patterns)
             ? DecodeAndCache(state, format, *input, patterns, cache_key)
             : DecodeNeeded(state, format, *input, patterns);
}

}  // namespace ixform::internal
