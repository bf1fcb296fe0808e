// The header of a TIFF file, and its directories of tagged values.
//
// libtiff's own reader loads every value of a directory, colour profiles included, and keeps to
// itself where the tables of tiles lie. Here a value is read when it is asked for.

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/store.h"

namespace ixform::internal::tiff {

inline constexpr Index kMaxFields = 4096;

enum class Tag : std::uint16_t {
  kNone = 0,
  kNewSubfileType = 254,
  kImageWidth = 256,
  kImageLength = 257,
  kBitsPerSample = 258,
  kCompression = 259,
  kPhotometric = 262,
  kFillOrder = 266,
  kDescription = 270,
  kStripOffsets = 273,
  kSamplesPerPixel = 277,
  kRowsPerStrip = 278,
  kStripByteCounts = 279,
  kXResolution = 282,
  kYResolution = 283,
  kPlanarConfiguration = 284,
  kT4Options = 292,
  kResolutionUnit = 296,
  kPredictor = 317,
  kColorMap = 320,
  kTileWidth = 322,
  kTileLength = 323,
  kTileOffsets = 324,
  kTileByteCounts = 325,
  kSubIfds = 330,
  kExtraSamples = 338,
  kSampleFormat = 339,
  kJpegTables = 347,
  kYCbCrSubsampling = 530,
  kImageDepth = 32997,
  kTileDepth = 32998,
  kModelPixelScale = 33550,
  kModelTiepoint = 33922,
  kModelTransformation = 34264,
  kGeoKeys = 34735,
  kGdalMetadata = 42112,
  kGdalNodata = 42113,
  kLercParameters = 50674,
};

bool HasSignature(const Handle& file);

struct Header {
  static absl::StatusOr<Header> Read(const Handle& file);

  bool big_endian = false;
  bool is_big = false;  // BigTIFF.
  Index first_directory = 0;
};

// The values of one tag. That of a tag which a directory lacks has none.
struct Field {
  // The values at some positions, in one call of Read. Those at most `gap` bytes apart are joined.
  absl::StatusOr<std::vector<Index>> IntegersAt(const Handle& file, IndexSpan positions,
                                                Index gap) const;

  absl::StatusOr<std::vector<Index>> Integers(const Handle& file) const;
  absl::StatusOr<std::vector<double>> Reals(const Handle& file) const;
  absl::StatusOr<std::string> AsStored(const Handle& file) const;

  // Up to the first null character, and without spaces at its ends.
  absl::StatusOr<std::string> Text(const Handle& file) const;

  // The first value, or `fallback` if there is none.
  absl::StatusOr<Index> IntegerOr(const Handle& file, Index fallback) const;

  Tag tag = Tag::kNone;
  std::uint16_t type = 0;
  bool big_endian = false;
  bool is_inline = true;  // Whether the values are in `held`, and not at `offset`.
  Index count = 0;
  Index offset = 0;
  std::array<char, 8> held{};
};

struct Directory {
  static absl::StatusOr<Directory> Read(const Handle& file, const Header& header, Index offset);

  // Of several fields with one tag, the `nth`.
  Field Find(Tag tag, int nth = 0) const;

  Index offset = 0;
  Index next = 0;  // 0 after the last.
  std::vector<Field> fields;
};

}  // namespace ixform::internal::tiff
