// The pixels that one directory describes. TIFF calls a chunk a strip or a tile.

#pragma once

#include <compare>
#include <string>
#include <vector>

#include "ixform/storage/data_type.h"
#include "ixform/storage/tiff/directory.h"

namespace ixform::internal::tiff {

// The numbers of the Compression tag that matter outside the decoders.
inline constexpr Index kUncompressed = 1;

// Those of PhotometricInterpretation.
inline constexpr Index kRgb = 2;
inline constexpr Index kPalette = 3;
inline constexpr Index kYCbCr = 6;

// Those of SampleFormat.
inline constexpr Index kSignedSamples = 2;
inline constexpr Index kRealSamples = 3;
inline constexpr Index kComplexIntegerSamples = 5;
inline constexpr Index kComplexSamples = 6;

// The dimensions of a page, from the slowest. Its samples lie along the first or along the last.
enum PageAxis : std::uint8_t { kSeparate, kDepth, kRow, kColumn, kInterleaved };
inline constexpr int kPageRank = 5;
inline constexpr std::string_view kPageLetters = "szyxs";
using PageShape = std::array<Index, kPageRank>;

// All that decoding needs. Pages whose layouts are equal make a stack.
struct Layout {
  // Unimplemented for samples that no type holds.
  absl::StatusOr<DataType> ElementType() const;

  // Of one row of a chunk, before it is compressed. A row starts on a byte.
  Index RowBytes() const { return (chunk[kColumn] * chunk[kInterleaved] * bits + 7) / 8; }

  // How many chunks there are along each dimension.
  PageShape ChunkCounts() const;

  friend auto operator<=>(const Layout&, const Layout&) = default;

  PageShape shape{};
  PageShape chunk{};
  bool is_tiled = false;
  bool big_endian = false;
  bool is_bit_reversed = false;
  bool is_subsampled = false;
  Index bits = 1;  // 0 if the samples of a pixel differ in size or format.
  Index sample_format = 1;
  Index photometric = 0;
  Index compression = kUncompressed;
  Index predictor = 1;
  Index fax_options = 0;
  std::vector<Index> extra_samples;
  std::vector<Index> lerc_parameters;
};

struct Page {
  // It accepts any layout, so that an odd thumbnail does not keep the image from opening.
  static absl::StatusOr<Page> Of(const Handle& file, Directory directory);

  // Refuses a page that has no pixels, or fewer chunks than its size needs.
  absl::Status Check() const;

  Field offsets() const;
  Field byte_counts() const;

  bool is_empty() const { return layout.shape[kRow] == 0 || layout.shape[kColumn] == 0; }

  Directory directory;
  Layout layout;
  bool is_reduced = false;  // Whether it says that it is a smaller copy of another.
};

}  // namespace ixform::internal::tiff
