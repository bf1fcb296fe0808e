// Reads and writes the chunks of any chunked format.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "ixform/storage/chunked/chunk_format.h"
#include "ixform/storage/chunked/chunk_queue.h"
#include "ixform/storage/context.h"

namespace ixform::internal {

// Enough to fill the queue of a solid-state disk, or to hide a network file system's latency.
inline constexpr int kFilesInFlight = 32;

// A disk gives this much in about the time that it takes to give anything.
inline constexpr Index kSmallFileBytes = Index{64} << 10;

// Which decoded chunks are kept between reads.
enum class Caching : std::uint8_t {
  kOnRequest,   // All, if the context has a cache.
  kPartlyUsed,  // Without one too, those that a read does not use up. CacheKey names the version.
  kNever,       // For uncompressed data, of which a read can pick any part.
};

struct ChunkedArray {
  ChunkGrid grid;  // Of the stored objects, clipped to the array's shape.
  DataType dtype;
  std::string fill;          // One element, or the text of a variable-length one.
  bool stores_fill = false;  // Whether a chunk of nothing but the fill value is kept.
  Index chunk_bytes = 0;     // Of a typical unit of decoding.
  Store::Traits traits;
  Context context;
  bool absent_is_error = false;  // Whether reading an absent chunk is NotFound, not the fill value.
  Caching caching = Caching::kOnRequest;

  // Whether another writer may be appending to the part of an edge chunk that is outside the shape.
  bool shares_edges = false;

  // Whether the new contents of an object or chunk depend on the old ones.
  bool NeedsCurrent(bool is_covered, IndexSpan inside, const ChunkFormat& format) const {
    return !is_covered || (shares_edges && inside != format.shape);
  }

  // Runs `rewrite` on each object of the queue, within the context's budgets of bytes and requests.
  absl::Status ForEachToWrite(ChunkQueue& queue, Index bytes_each,
                              absl::FunctionRef<absl::Status(const ChunkWork&)> rewrite) const;

  // The context's, or less under a MemoryLimit.
  Index bytes_in_flight() const;

  // How many of `threads` can each work on `bytes_each` within that.
  int Affordable(int threads, Index bytes_each) const;

  // How many threads `count` objects or chunks are worth, within the budget of bytes in flight.
  int Width(Index count, Index bytes_each) const;

  // Writes the fill value, or another element, to each place in memory.
  void Fill(const Transfer& transfer) const { Fill(transfer, fill); }
  void Fill(const Transfer& transfer, std::string_view element) const;
};

struct StoredChunk {
  std::unique_ptr<Handle> handle;  // Null if the chunk is absent.
  std::shared_ptr<const ChunkFormat> format;
};

// Says which bytes of an object of this format will be read first.
using FirstRead = absl::FunctionRef<ByteRange(const ChunkFormat&)>;

// How a format finds its objects. It is called from several threads at once.
class ChunkFinder {
 public:
  virtual ~ChunkFinder() = default;

  virtual absl::StatusOr<StoredChunk> Open(IndexSpan chunk, FirstRead first_read) const = 0;

  // For messages.
  virtual std::string Name(IndexSpan chunk) const = 0;

  // Tells the object from all others, even where their names are alike. It is never shown.
  virtual std::string CacheKey(IndexSpan chunk) const { return Name(chunk); }

  // The store's traits as they are now, if they can change after the array is opened.
  virtual std::optional<Store::Traits> traits() const { return std::nullopt; }

  // The format that Open would give, if no I/O is needed to tell. Only then can a read go by what
  // an earlier one learnt of a remote object.
  virtual std::shared_ptr<const ChunkFormat> KnownFormat(IndexSpan /*chunk*/) const {
    return nullptr;
  }
};

class ObjectSink;

// A source whose reads fetch and decode each touched chunk once.
class ChunkedSource : public Source {
 public:
  const SourceInfo& info() const final { return info_; }
  int concurrency() const final { return array_.Width(kMaxFiniteIndex, array_.chunk_bytes); }
  absl::Status Read(absl::Span<const Transfer> transfers) const final;
  bool internal_feeds_sinks() const final { return true; }
  const ChunkedSource* internal_chunked() const final { return this; }

  // Null unless the format can be written.
  virtual const ObjectSink* object_sink() const { return nullptr; }

  // Told how many elements of a transfer, named by its position, are in place for good. It is
  // called from several threads at once.
  using Progress = std::function<void(size_t transfer, Index elements)>;
  virtual absl::Status Read(absl::Span<const Transfer> transfers, const Progress& progress) const {
    return ReadChunks(transfers, progress);
  }

  // Read, without any check of the metadata that a format adds to it.
  absl::Status ReadChunks(absl::Span<const Transfer> transfers, const Progress& progress) const;

  // That check alone, for all of the array. Whoever reads through a finder calls it afterwards.
  virtual absl::Status CheckIsCurrent() const { return absl::OkStatus(); }

  // The shape that is stored now, where an array can change it.
  virtual absl::StatusOr<RankVector<Index>> FindStoredShape() const { return info_.domain.shape(); }

  const ChunkedArray& chunked_array() const { return array_; }

  // A finder for one read, which touches `count` objects.
  virtual absl::StatusOr<std::unique_ptr<ChunkFinder>> StartRead(Index count) const = 0;

 protected:
  SourceInfo info_;
  ChunkedArray array_;
};

// The contents of an object after the transfers, or nothing if only fill values are left.
// `current` is null if it is absent or not needed. `inside` is the part within the array. If the
// transfers cover that, old contents that are damaged are dropped.
absl::StatusOr<Store::Contents> RewriteChunk(const ChunkedArray& array, const ChunkFormat& format,
                                             IndexSpan inside, const Handle* current,
                                             absl::Span<const Transfer> transfers,
                                             bool is_covered = false);

// The contents with the fill value outside `inside`. Nothing if they stay as they are, which they
// also do if they are damaged.
absl::StatusOr<std::optional<Store::Contents>> TrimChunk(const ChunkedArray& array,
                                                         const ChunkFormat& format,
                                                         IndexSpan inside, const Handle& current);

// The encoded chunks of a shard, by their positions in C order. No bytes mean that one is absent.
using ChangedChunks = std::vector<std::pair<Index, std::string>>;

Index PositionInShard(const ShardFormat& shard, IndexSpan chunk);

// Lays the inner chunks out in C order. Those of `old` that did not change are carried over.
absl::StatusOr<Store::Contents> AssembleShard(const ShardFormat& shard, const OpenShard* old,
                                              ChangedChunks& changed);

// What the cache keys of an object's chunks start with.
inline std::string CachePrefix(std::string cache_key) { return std::move(cache_key) + '\0'; }

}  // namespace ixform::internal
