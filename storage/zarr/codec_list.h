// Lists of codecs as metadata has them: completing one for a new array, and asking about one.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/source.h"
#include "ixform/storage/zarr/metadata.h"

namespace ixform::internal {

// The codecs of a new array, with all their options.
struct CodecList {
  std::vector<Extension> filters;       // On elements.
  std::optional<Extension> serializer;  // If it is not the usual one for the type.
  bool big_endian = false;
  std::vector<Extension> compressors;  // On bytes.
};

// CreateOptions::codecs where none are given. It has a checksum that other readers accept.
Json DefaultCodecs(bool is_in_shards);

// From CreateOptions::codecs, for chunks like `input`. Refuses what could not be written.
absl::StatusOr<CodecList> CompleteCodecs(const Json& listed, CodecInput input,
                                         const Context& context);

struct InheritedCodecs {
  Json codecs;          // As in CreateOptions. Null stands for the default.
  std::string warning;  // Why the source's compressor is not among them, if it is not.
};

// The codecs for a copy whose elements are of `source.dtype`. Compressors and checksums carry over,
// and a compressor whose own checksum is off gets one after it. What may change values does not,
// since it would lose more on a new grid. It fails only if it is interrupted.
absl::StatusOr<InheritedCodecs> ChooseCopyCodecs(const SourceInfo& source, int zarr_format,
                                                 const Context& context);

// Those that act on the innermost chunks.
Json InnermostCodecs(const Json& codecs);

// For SourceInfo::codecs, about how many decoded bytes the smallest read of a chunk costs: 0 if
// they are stored raw, and kMaxChunkBytes if it is always decoded whole.
Index SmallestDecodedPart(const Json& codecs);

}  // namespace ixform::internal
