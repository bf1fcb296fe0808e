#include "ixform/storage/tiff/page.h"

#include <algorithm>
#include <bit>

#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::tiff {
namespace {

// Reads the numbers of a directory, and keeps the first error.
class NumberReader {
 public:
  NumberReader(const Handle& file, const Directory& directory)
      : file_(file), directory_(directory) {}

  Index One(Tag tag, Index fallback, Index most = UINT32_MAX) {
    const absl::StatusOr<Index> value = directory_.Find(tag).IntegerOr(file_, fallback);
    status_.Update(value.status());
    if (value.value_or(0) <= most) return value.value_or(fallback);
    status_.Update(
        DataLoss("tag ", static_cast<int>(tag), " is ", *value, ", past the limit of ", most));
    return fallback;
  }

  std::vector<Index> All(Tag tag) {
    absl::StatusOr<std::vector<Index>> values = directory_.Find(tag).Integers(file_);
    status_.Update(values.status());
    return std::move(values).value_or(std::vector<Index>());
  }

  // The value that all samples have, or 0.
  Index Shared(Tag tag, Index samples) {
    std::vector<Index> values = All(tag);
    if (values.empty()) return 1;
    values.resize(std::min(std::ssize(values), samples));
    const bool agree = std::ranges::count(values, values[0]) == std::ssize(values);
    return agree && values[0] <= 128 ? values[0] : 0;
  }

  const absl::Status& status() const { return status_; }

 private:
  const Handle& file_;
  const Directory& directory_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<DataType> Layout::ElementType() const {
  const auto sized = [](Kind kind, Index size) { return DataType(Unchecked(), kind, size); };
  const auto rounded = static_cast<Index>(std::bit_ceil(static_cast<size_t>(bits + 7) / 8));
  if (bits == 0) return Unsupported("the samples of a pixel differ in size or format");
  if (sample_format == kRealSamples) {
    if (bits == 16 || bits == 24 || bits == 32 || bits == 64) return sized(Kind::kFloat, rounded);
  } else if (sample_format == kComplexIntegerSamples) {
    if (bits == 32 || bits == 64) return sized(Kind::kComplex, 2 * rounded);
  } else if (sample_format == kComplexSamples) {
    if (bits == 64 || bits == 128) return sized(Kind::kComplex, rounded);
  } else if (sample_format <= kComplexSamples && (bits <= 32 || bits == 64)) {
    if (sample_format == kSignedSamples) return sized(Kind::kInt, rounded);
    return sized(bits == 1 ? Kind::kBool : Kind::kUint, rounded);
  }
  return Unsupported("samples of format ", sample_format, " with ", bits,
                     " bits are not supported");
}

PageShape Layout::ChunkCounts() const {
  PageShape counts;
  for (int d = 0; d < kPageRank; ++d) counts[d] = CeilDiv(shape[d], chunk[d]);
  return counts;
}

absl::StatusOr<Page> Page::Of(const Handle& file, Directory directory) {
  NumberReader read(file, directory);
  Layout layout;
  const Index samples = std::max<Index>(read.One(Tag::kSamplesPerPixel, 1, UINT16_MAX), 1);
  const bool is_planar = read.One(Tag::kPlanarConfiguration, 1) == 2;
  const Index rows = read.One(Tag::kImageLength, 0);
  layout.shape = {is_planar ? samples : 1, std::max<Index>(read.One(Tag::kImageDepth, 1), 1), rows,
                  read.One(Tag::kImageWidth, 0), is_planar ? 1 : samples};
  layout.is_tiled = directory.Find(Tag::kTileWidth).count > 0;
  if (layout.is_tiled) {
    layout.chunk = {1, read.One(Tag::kTileDepth, 1), read.One(Tag::kTileLength, 0),
                    read.One(Tag::kTileWidth, 0), layout.shape[kInterleaved]};
  } else {
    const Index strip = read.One(Tag::kRowsPerStrip, rows, kMaxFiniteIndex);
    layout.chunk = {1, 1, strip == 0 ? rows : std::min(strip, rows), layout.shape[kColumn],
                    layout.shape[kInterleaved]};
  }
  layout.big_endian = directory.Find(Tag::kImageWidth).big_endian;
  layout.is_bit_reversed = read.One(Tag::kFillOrder, 1) == 2;
  layout.sample_format = read.Shared(Tag::kSampleFormat, samples);
  const bool formats_differ =
      layout.sample_format == 0 && directory.Find(Tag::kSampleFormat).count > 1;
  layout.bits = formats_differ ? 0 : read.Shared(Tag::kBitsPerSample, samples);
  layout.photometric = read.One(Tag::kPhotometric, 0);
  layout.compression = read.One(Tag::kCompression, kUncompressed);
  if (layout.compression != kUncompressed) layout.predictor = read.One(Tag::kPredictor, 1);
  if (layout.photometric == kYCbCr) {
    layout.is_subsampled = std::ranges::any_of(read.All(Tag::kYCbCrSubsampling),
                                               [](Index factor) { return factor > 1; });
  }
  layout.fax_options = read.One(Tag::kT4Options, 0);
  layout.extra_samples = read.All(Tag::kExtraSamples);
  layout.lerc_parameters = read.All(Tag::kLercParameters);
  // Some cytometers put other things in this tag.
  const bool is_reduced = NumberReader(file, directory).One(Tag::kNewSubfileType, 0) % 2 == 1;
  IXFORM_RETURN_IF_ERROR(At(read.status(), "the directory at byte ", directory.offset));
  return Page{std::move(directory), std::move(layout), is_reduced};
}

absl::Status Page::Check() const {
  if (is_empty()) return DataLoss("the image has no pixels");
  if (std::ranges::count(layout.chunk, 0) > 0) return DataLoss("its tiles have a size of 0");
  const Index chunks = SaturatingProduct(layout.ChunkCounts());
  const Index counts = byte_counts().count;
  // Without compression, the sizes follow from the layout.
  const bool needs_counts = counts > 0 || layout.compression != kUncompressed;
  const Index listed = needs_counts ? std::min(offsets().count, counts) : offsets().count;
  if (listed >= chunks) return absl::OkStatus();
  return DataLoss("an image of ", layout.shape[kRow], " by ", layout.shape[kColumn], " needs ",
                  chunks, layout.is_tiled ? " tiles" : " strips", ", but it lists ", listed);
}

// Old writers list their tiles under the tags for strips.
Field Page::offsets() const {
  const Field tiles = directory.Find(Tag::kTileOffsets);
  return tiles.count > 0 ? tiles : directory.Find(Tag::kStripOffsets);
}

Field Page::byte_counts() const {
  const Field tiles = directory.Find(Tag::kTileByteCounts);
  return tiles.count > 0 ? tiles : directory.Find(Tag::kStripByteCounts);
}

}  // namespace ixform::internal::tiff
