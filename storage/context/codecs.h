// Finds the codecs of a context, and makes them.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/context.h"

namespace ixform::internal {

// Among those that were added, which also serve their names with "numcodecs." in front. Null if
// there is none.
const CodecDefinition* AddedCodec(const Context& context, std::string_view name);

// Among those, and then by the context's finder. Unimplemented if there is none.
absl::StatusOr<CodecDefinition> FindCodec(const Context& context, std::string_view name,
                                          int zarr_format);

struct MadeCodec {
  std::shared_ptr<const Codec> codec;
  std::optional<CodecKind> kind;
  bool is_elementwise = false;
};

// Errors name the codec, and leave `input` as it was. The finder is also asked for a codec that was
// added, if that does not support these options.
absl::StatusOr<MadeCodec> MakeZarrCodec(const Context& context, std::string_view name,
                                        const Json& options, CodecInput& input);

struct Hdf5Codec {
  std::string name;
  Json options;
  std::shared_ptr<const Codec> codec;
};

// Empty if no codec decodes this filter.
absl::StatusOr<std::optional<Hdf5Codec>> MakeHdf5Codec(const Context& context, int filter,
                                                       absl::Span<const unsigned> parameters,
                                                       CodecInput& input);

}  // namespace ixform::internal
