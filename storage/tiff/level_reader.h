// Reads a level with the chunked engine. A page is a shard, and its table of chunks the index.

#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>

#include "ixform/storage/chunked/chunk_io.h"
#include "ixform/storage/tiff/level.h"

namespace ixform::internal::tiff {

// It is for one version of the level's file, and is thread-safe.
class LevelReader {
 public:
  // `fill` is the element that a sparse chunk reads as.
  static absl::StatusOr<std::shared_ptr<const LevelReader>> Make(const TiffFile& file, Level level,
                                                                 std::string fill);

  const Level& level() const { return level_; }
  const std::shared_ptr<Chain>& chain() const { return chain_; }
  const ChunkGrid& chunks() const { return chunks_; }
  const DataType& dtype() const { return pages_.dtype; }

  // `file` is that version.
  absl::Status Read(const TiffFile& file, absl::Span<const Transfer> transfers) const;

  // The engine for one such read. This must outlive it.
  std::shared_ptr<const ChunkedSource> MakeEngine(const TiffFile& file) const;

 private:
  class Reading;

  // How the chunks of a page are decoded.
  struct Formats {
    Layout layout;
    std::string jpeg_tables;
    std::array<std::array<ChunkFormat, 2>, 2> by_edges;  // Whether at the bottom, and at the right.
  };

  explicit LevelReader(Level level) : level_(std::move(level)) {}

  // Gives each dimension its size in a page's `sizes`, or 1.
  RankVector<Index> Spread(const PageShape& sizes) const;

  absl::StatusOr<std::shared_ptr<const Formats>> FormatsOf(const TiffFile& file,
                                                           const Page& page) const;

  // Looks the chunks up in the page's table.
  absl::StatusOr<std::vector<PlacedChunk>> Place(const TiffFile& file, const Page& page,
                                                 const Formats& formats, Index shift,
                                                 absl::Span<const IndexSpan> chunks) const;

  const Level level_;
  std::shared_ptr<Chain> chain_;
  std::string cache_key_;
  PageShape chunk_{};  // Long strips that are not compressed are read as several.
  ChunkGrid chunks_;
  ChunkGrid chunks_of_page_;
  ChunkedArray pages_;

  mutable ForkSafeMutex mutex_;
  mutable std::shared_ptr<const Formats> latest_formats_;
  mutable std::map<std::string, std::shared_ptr<Chain>> other_files_;
};

}  // namespace ixform::internal::tiff
