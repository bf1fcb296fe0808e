// The codecs that come with ixform, under their Zarr and numcodecs names. To add one, define it in
// a file of this folder, and list that file's function here and in BuiltinCodecs.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/codec.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

using CodecTable = std::map<std::string, CodecDefinition, std::less<>>;
using CodecResult = absl::StatusOr<std::shared_ptr<const Codec>>;

CodecTable BuiltinCodecs();

// The names of those that a new array gets unless it asks for others.
extern const std::string_view kDefaultCompressor;
extern const std::string_view kDefaultChecksum;

void AddBlosc(CodecTable& table);
void AddZstd(CodecTable& table);
void AddLzma(CodecTable& table);
void AddStreamCodecs(CodecTable& table);
void AddChecksums(CodecTable& table);
void AddByteFilters(CodecTable& table);
void AddDelta(CodecTable& table);
void AddScalingFilters(CodecTable& table);
void AddRoundingFilters(CodecTable& table);
void AddCastValue(CodecTable& table);
void AddHdf5Filters(CodecTable& table);

// As Codec::Decode. The second takes the formats of zlib and of gzip.
absl::StatusOr<Index> DecodeZstd(Bytes encoded, MutableBytes decoded);
absl::StatusOr<Index> DecodeDeflate(Bytes encoded, MutableBytes decoded);

// For a byte order, a layout of records or a transpose that cannot be folded into the copy.
std::shared_ptr<const Codec> MakeByteSwap(int unit);
std::shared_ptr<const Codec> MakeRecordPacking(const DataType& in_memory, const DataType& stored);
std::shared_ptr<const Codec> MakeTranspose(const CodecInput& input, absl::Span<const int> order);

// Stands for a codec that cannot be made, and gives the reason when it is used.
std::shared_ptr<const Codec> MakeMissingCodec(absl::Status reason);

// The factory of a codec that is constructed from its options and input, and cannot refuse them.
template <typename T>
CodecResult Construct(const Json& options, CodecInput& input) {
  return std::make_shared<const T>(options, input);
}

// The element of a list of one, which some writers put for a single value. Otherwise `value`.
inline const Json& Unboxed(const Json& value) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): like Member, it points into `value`.
  return value.is_array() && value.size() == 1 && !value[0].is_array() ? value[0] : value;
}

// Adds the options that were not given, and refuses those that have no default. Where the default
// is an integer or a boolean, the option must be one too.
absl::Status ApplyDefaults(const Json& defaults, Json& options);

// For an option that ApplyDefaults has made an integer.
absl::Status CheckRange(const Json& options, std::string_view key, int least, int most);

// For a codec whose library counts bytes in 32 bits.
absl::Status CheckChunkSize(const CodecInput& input, Index most_bytes);

inline absl::Status DoesNotFit(MutableBytes decoded) {
  return OutOfRange("the chunk decodes to more than the ", decoded.size(),
                    " bytes that its shape needs");
}

inline absl::Status Damaged() { return DataLoss("the data is damaged or cut short"); }

}  // namespace ixform::internal
