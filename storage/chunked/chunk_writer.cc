// Makes the new contents of a chunk or shard from its old ones and the values to write.

#include <algorithm>
#include <mutex>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/storage/chunked/edge_chunk.h"
#include "ixform/storage/context/executor.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/scatter/pattern.h"
#include "ixform/storage/store/handles.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// By bits, so that -0.0 is not 0.0 and NaN is NaN.
bool HoldsOnlyFill(const ChunkedArray& array, Bytes elements) {
  const size_t size = array.dtype.item_size();
  if (!array.dtype.is_variable_length()) {
    return AsText(elements).starts_with(array.fill) &&
           AsText(elements).starts_with(AsText(elements).substr(size));
  }
  for (size_t at = 0; at < elements.size(); at += size) {
    if (Load<std::string_view>(&elements[at]) != array.fill) return false;
  }
  return true;
}

// Whether it writes each of `count` elements once.
bool WritesEvery(const Transfer& transfer, Index count) {
  const IndexTransform& where = transfer.source;
  Index distinct = 1;
  for (int d = 0; d < where.input_rank(); ++d) {
    const auto follows = [d](const OutputMap& map) { return map.is_strided() && map.DependsOn(d); };
    if (std::ranges::any_of(where.maps(), follows))
      distinct *= where.domain().dimensions()[d].interval.size();
  }
  return distinct == count;
}

absl::StatusOr<Store::Contents> RewriteElements(const ChunkedArray& array,
                                                const ChunkFormat& format, IndexSpan inside,
                                                const Handle* current,
                                                absl::Span<const Transfer> transfers) {
  DecodedChunk chunk;
  const Index item_size = format.dtype.item_size();
  const std::string_view fill = array.fill;
  IXFORM_ASSIGN_OR_RETURN(const Lease core, ExecutorOf(array.context).LeaseCore());
  if (current != nullptr) {
    IXFORM_ASSIGN_OR_RETURN(chunk, DecodeChunk(format, *current));
  } else if (WritesEvery(transfers[0], format.decoded_bytes / item_size)) {
    chunk.elements = Buffer(format.decoded_bytes);
  } else {
    chunk.elements = Buffer(format.decoded_bytes);
    const std::byte* value = format.dtype.is_variable_length()
                                 ? reinterpret_cast<const std::byte*>(&fill)
                                 : AsBytes(fill).data();
    CopyStrided(item_size, format.decoded_bytes / item_size, value, 0, chunk.elements.data(),
                item_size);
  }
  for (const Transfer& transfer : transfers)
    Pattern(transfer, format.byte_strides, item_size).CopyFromMemory(chunk.elements.data());
  if (!array.stores_fill && HoldsOnlyFill(array, chunk.elements.span())) return std::nullopt;
  std::vector<std::string> parts(1);
  IXFORM_ASSIGN_OR_RETURN(parts[0], EncodeEdgeChunk(format, inside, chunk.elements.span()));
  return parts;
}

std::string Join(Store::Contents contents) {
  if (!contents) return "";
  return contents->size() == 1 ? std::move(contents->front()) : absl::StrJoin(*contents, "");
}

absl::StatusOr<Store::Contents> EncodeShard(const ChunkFormat& format, const OpenShard* old,
                                            ChangedChunks& changed) {
  IXFORM_ASSIGN_OR_RETURN(Store::Contents contents, AssembleShard(*format.shard, old, changed));
  if (contents && !format.codecs.empty()) {
    IXFORM_ASSIGN_OR_RETURN(std::string encoded,
                            format.codecs.Encode(AsBytes(absl::StrJoin(*contents, ""))));
    contents->resize(1);
    contents->front() = std::move(encoded);
  }
  return contents;
}

absl::StatusOr<Store::Contents> RewriteShard(const ChunkedArray& array, const ChunkFormat& format,
                                             IndexSpan inside, const Handle* current,
                                             absl::Span<const Transfer> transfers) {
  const ShardFormat& shard = *format.shard;
  OpenShard old;
  if (current != nullptr) IXFORM_RETURN_IF_ERROR(old.Open(format, *current));
  const ChunkGrid grid = shard.grid.Clip(inside);
  ChunkQueue queue;
  IXFORM_RETURN_IF_ERROR(queue.Start(transfers, grid));
  std::mutex mutex;
  ChangedChunks changed;
  changed.reserve(queue.size());
  const int width = std::min(array.Width(queue.size(), array.chunk_bytes), array.context.threads());
  IXFORM_RETURN_IF_ERROR(queue.ForEach(width, [&](const ChunkWork& work) -> absl::Status {
    std::optional<WindowHandle> before;
    const RankVector<Index> inner_inside = grid.ClippedShape(work.chunk());
    const bool is_covered = work.CoversChunk();
    if (current != nullptr && array.NeedsCurrent(is_covered, inner_inside, shard.inner)) {
      IXFORM_ASSIGN_OR_RETURN(const std::optional<ByteRange> range, old.Find(work.chunk()));
      if (range) before.emplace(old.data(), *range);
    }
    const Transfers local = work.Localize();
    absl::StatusOr<Store::Contents> after = RewriteChunk(
        array, shard.inner, inner_inside, before ? &*before : nullptr, local, is_covered);
    if (!after.ok()) return At(after.status(), "inner chunk ", Tuple(work.chunk()));
    const std::scoped_lock lock(mutex);
    changed.emplace_back(PositionInShard(shard, work.chunk()), Join(*std::move(after)));
    return absl::OkStatus();
  }));
  return EncodeShard(format, current != nullptr ? &old : nullptr, changed);
}

// A codec in Python gives no better code.
bool IsDamage(const absl::Status& status) {
  return absl::IsDataLoss(status) || absl::IsUnknown(status);
}

// Puts the array's fill value, which must outlive the transfer, in each element of a box.
Transfer FillTransfer(const ChunkedArray& array, const std::string_view& fill,
                      const IndexDomain& box) {
  const void* element =
      array.dtype.is_variable_length() ? static_cast<const void*>(&fill) : fill.data();
  return {IndexTransform::Identity(box),
          {static_cast<std::byte*>(const_cast<void*>(element)),
           {},
           IndexTransform(Unchecked(), box, {})}};
}

absl::StatusOr<Store::Contents> RewriteAny(const ChunkedArray& array, const ChunkFormat& format,
                                           IndexSpan inside, const Handle* current,
                                           absl::Span<const Transfer> transfers) {
  if (!format.shard) return RewriteElements(array, format, inside, current, transfers);
  if (!format.shard->absent) return RewriteShard(array, format, inside, current, transfers);
  // What a shard leaves out is not the fill value here, so a new one must store that.
  ChunkedArray in_shard = array;
  in_shard.fill = *format.shard->absent;
  const std::string_view fill = array.fill;
  std::vector<Transfer> all;
  if (current == nullptr) {
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain box, IndexDomain::FromShape(inside));
    all.push_back(FillTransfer(array, fill, box));
  }
  all.insert(all.end(), transfers.begin(), transfers.end());
  return RewriteShard(in_shard, format, inside, current, all);
}

using Trimmed = absl::StatusOr<std::optional<Store::Contents>>;

Trimmed TrimElements(const ChunkedArray& array, const ChunkFormat& format, IndexSpan inside,
                     const Handle& current) {
  Buffer fetched;
  IXFORM_ASSIGN_OR_RETURN(const Bytes stored, ReadAll(current, fetched));
  IXFORM_ASSIGN_OR_RETURN(const Lease core, ExecutorOf(array.context).LeaseCore());
  const absl::StatusOr<DecodedChunk> chunk = DecodeChunk(format, MemoryHandle(stored));
  if (IsDamage(chunk.status())) return std::optional<Store::Contents>();
  IXFORM_RETURN_IF_ERROR(chunk.status());
  const MutableBytes elements = chunk->elements.span();
  const std::string before(AsText(elements));
  const std::string_view fill = array.fill;
  for (size_t d = 0; d < inside.size(); ++d) {
    if (inside[d] == format.shape[d]) continue;
    RankVector<Dimension> slab;
    for (size_t e = 0; e < inside.size(); ++e) {
      const Index start = e == d ? inside[d] : 0;
      IXFORM_ASSIGN_OR_RETURN(const IndexInterval interval,
                              IndexInterval::Sized(start, format.shape[e] - start));
      slab.push_back({interval});
    }
    const Transfer outside = FillTransfer(array, fill, IndexDomain(Unchecked(), std::move(slab)));
    Pattern(outside, format.byte_strides, format.dtype.item_size()).CopyFromMemory(elements.data());
  }
  if (AsText(elements) == before) return std::optional<Store::Contents>();
  if (!array.stores_fill && HoldsOnlyFill(array, elements))
    return std::make_optional(Store::Contents());
  IXFORM_ASSIGN_OR_RETURN(std::string encoded, EncodeEdgeChunk(format, inside, elements));
  return std::make_optional(Store::Contents(std::vector{std::move(encoded)}));
}

Trimmed TrimShard(const ChunkedArray& array, const ChunkFormat& format, IndexSpan inside,
                  const Handle& current) {
  const ShardFormat& shard = *format.shard;
  OpenShard old;
  const absl::Status opened = old.Open(format, current);
  if (IsDamage(opened)) return std::optional<Store::Contents>();
  IXFORM_RETURN_IF_ERROR(opened);
  ChangedChunks changed;
  RankVector<Index> chunk(inside.size(), 0);
  RankVector<Index> kept(inside.size());
  do {
    const absl::StatusOr<std::optional<ByteRange>> range = old.Find(chunk);
    if (!range.ok()) return std::optional<Store::Contents>();
    for (size_t d = 0; d < inside.size(); ++d)
      kept[d] =
          std::clamp<Index>(inside[d] - chunk[d] * shard.inner.shape[d], 0, shard.inner.shape[d]);
    if (!*range || kept == shard.inner.shape) continue;
    std::optional<Store::Contents> after(std::in_place);
    if (Product(kept) > 0) {
      IXFORM_ASSIGN_OR_RETURN(
          after, TrimChunk(array, shard.inner, kept, WindowHandle(old.data(), **range)));
    }
    if (after) changed.emplace_back(PositionInShard(shard, chunk), Join(*std::move(after)));
  } while (Advance(absl::MakeSpan(chunk), shard.index.shape));
  if (changed.empty()) return std::optional<Store::Contents>();
  IXFORM_ASSIGN_OR_RETURN(Store::Contents contents, EncodeShard(format, &old, changed));
  return std::make_optional(std::move(contents));
}

}  // namespace

Index PositionInShard(const ShardFormat& shard, IndexSpan chunk) {
  Index position = 0;
  for (size_t d = 0; d < chunk.size(); ++d) position = position * shard.index.shape[d] + chunk[d];
  return position;
}

absl::StatusOr<Store::Contents> AssembleShard(const ShardFormat& shard, const OpenShard* old,
                                              ChangedChunks& changed) {
  const Buffer index(shard.index.decoded_bytes);
  std::ranges::fill(index.span(), std::byte{0xff});
  std::vector<std::string> parts(shard.index_first ? 1 : 0);
  std::vector<std::pair<size_t, Index>> carried;  // A part, and where it is in the old shard.
  Index end = shard.index_first ? shard.index_bytes : 0;
  bool any = false;
  RankVector<Index> chunk(shard.grid.rank(), 0);
  std::ranges::sort(changed, {}, &ChangedChunks::value_type::first);
  auto next = changed.begin();
  do {
    const size_t first_part = parts.size();
    if (next != changed.end() && next->first == PositionInShard(shard, chunk)) {
      if (!next->second.empty()) parts.push_back(std::move(next->second));
      ++next;
    } else if (old != nullptr) {
      IXFORM_ASSIGN_OR_RETURN(const std::optional<ByteRange> range, old->Find(chunk));
      if (range) {
        carried.emplace_back(parts.size(), range->offset);
        parts.emplace_back(range->size, '\0');
      }
    }
    if (parts.size() == first_part) continue;
    const Index start = end;
    const Index size = std::ssize(parts.back());
    end += size;
    std::byte* entry = index.data() + Dot(chunk, shard.index.byte_strides);
    std::memcpy(entry, &start, sizeof start);
    std::memcpy(entry + shard.index.byte_strides.back(), &size, sizeof size);
    any = true;
  } while (Advance(absl::MakeSpan(chunk), shard.index.shape));
  if (!any && !shard.absent) return std::nullopt;
  std::vector<ReadRequest> requests;
  requests.reserve(carried.size());
  for (const auto& [part, offset] : carried)
    requests.push_back({offset, AsMutableBytes(parts[part])});
  if (old != nullptr) IXFORM_RETURN_IF_ERROR(old->data().Read(requests));
  std::string& stored_index = shard.index_first ? parts[0] : parts.emplace_back();
  IXFORM_ASSIGN_OR_RETURN(stored_index, EncodeChunk(shard.index, index.span()));
  return parts;
}

absl::StatusOr<Store::Contents> RewriteChunk(const ChunkedArray& array, const ChunkFormat& format,
                                             IndexSpan inside, const Handle* current,
                                             absl::Span<const Transfer> transfers,
                                             bool is_covered) {
  absl::StatusOr<Store::Contents> contents = RewriteAny(array, format, inside, current, transfers);
  if (!is_covered || current == nullptr || !IsDamage(contents.status())) return contents;
  return RewriteAny(array, format, inside, nullptr, transfers);
}

Trimmed TrimChunk(const ChunkedArray& array, const ChunkFormat& format, IndexSpan inside,
                  const Handle& current) {
  return format.shard ? TrimShard(array, format, inside, current)
                      : TrimElements(array, format, inside, current);
}

}  // namespace ixform::internal
