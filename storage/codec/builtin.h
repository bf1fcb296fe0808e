// The codecs that come with ixform, under their Zarr and numcodecs names.

#pragma once

#include <map>
#include <memory>
#include <string>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/codec.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

using CodecTable = std::map<std::string, CodecFactory, std::less<>>;
using CodecResult = absl::StatusOr<std::shared_ptr<const Codec>>;

void AddBlosc(CodecTable& table);
void AddZstd(CodecTable& table);
void AddStreamCodecs(CodecTable& table);  // gzip, zlib, bz2, lzma, lz4
void AddChecksums(CodecTable& table);     // crc32c, crc32, adler32, fletcher32
void AddByteFilters(CodecTable& table);   // shuffle
void AddValueFilters(CodecTable& table);  // delta, fixedscaleoffset, bitround

// For a byte order or a transpose that other filters keep from being folded into the copy.
std::shared_ptr<const Codec> MakeByteSwap(int unit);
std::shared_ptr<const Codec> MakeTranspose(const CodecInput& input, absl::Span<const int> order);

// 0 for none, 1 for bytes and 2 for bits, from any of the spellings in use.
int BloscShuffle(const Json& options, Index item_size);

// The factory of a codec that is constructed from its options and input, and cannot refuse them.
template <typename T>
CodecResult Construct(const Json& options, CodecInput& input) {
  return std::make_shared<const T>(options, input);
}

inline absl::Status DoesNotFit(MutableBytes decoded) {
  return OutOfRange("the chunk decodes to more than the ", decoded.size(),
                    " bytes that its shape needs");
}

}  // namespace ixform::internal
