// Turns the bytes of a chunk into other bytes and back. Implement Codec, and add a factory to a
// Context, to read arrays that name it; only `Decode` is required.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "ixform/storage/data_type.h"
#include "ixform/storage/store.h"
#include "nlohmann/json_fwd.hpp"

namespace ixform {

// All methods are called from several threads at once.
class Codec {
 public:
  virtual ~Codec() = default;

  // Returns how many bytes it wrote, or OutOfRange if they do not fit in `decoded`.
  virtual absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const = 0;

  virtual absl::StatusOr<std::string> Encode(Bytes decoded) const;

  // The length of the encoded bytes, if the length of the decoded ones settles it.
  virtual std::optional<Index> EncodedSize(Index /*decoded_size*/) const { return std::nullopt; }

  // Fills `parts`, which are sorted and apart, from the `decoded_size` decoded bytes. A codec that
  // has no better way to do that than `Decode` returns false.
  virtual absl::StatusOr<bool> DecodeParts(const Handle& /*encoded*/, Index /*decoded_size*/,
                                           absl::Span<const ReadRequest> /*parts*/) const {
    return false;
  }
};

// What a codec is given to encode: elements in C order.
struct CodecInput {
  DataType dtype;
  RankVector<Index> shape;
};

// `options` is the codec's configuration in the metadata. A codec whose output is elements of
// another type changes `input.dtype` to that type.
using CodecFactory = std::function<absl::StatusOr<std::shared_ptr<const Codec>>(
    const nlohmann::json& options, CodecInput& input)>;

}  // namespace ixform
