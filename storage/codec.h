// Turns the bytes of a chunk into other bytes and back. Implement Codec, and add a factory to a
// Context, to read arrays that name it; only `Decode` is required.
//
// Ownership: a context keeps copies of the functions below, and each array that is opened with it
// shares the codecs that they make. The last view of the array destroys them, on any thread.
// Threads: every function and method is called from several threads at once, and not always from
// the one that began the read.
// Lifetimes: arguments, and the bytes that they point at, last only until the call returns.
// Re-entrancy: no lock of ixform is held in a read, so a codec may read other arrays. A write holds
// the lock of the object that it replaces, so a codec must not write to its own array.
// Exceptions: whatever is thrown becomes the status of the operation.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/data_type.h"
#include "ixform/storage/store.h"
#include "nlohmann/json_fwd.hpp"

namespace ixform {

// Encoded bytes that start with a table of blocks, each of which decodes alone. Both sizes are
// estimates, which only guide how a chunk is fetched.
struct CodecBlocks {
  Index table_size = 0;  // The encoded bytes that DecodeParts reads first, from offset 0.
  Index block_size = 0;  // The decoded bytes of one block.
};

class Codec {
 public:
  virtual ~Codec() = default;

  // Returns how many bytes it wrote, or OutOfRange if they do not fit in `decoded`.
  virtual absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const = 0;

  virtual absl::StatusOr<std::string> Encode(Bytes decoded) const;

  // The length of the encoded bytes, if the length of the decoded ones settles it.
  virtual std::optional<Index> EncodedSize(Index /*decoded_size*/) const { return std::nullopt; }

  // Whether `encoded` can be seen, without decoding it, to be whole and to give `decoded_size`
  // bytes. A copy decodes the chunks for which it cannot, before it stores them as they are.
  virtual bool LooksWhole(Bytes /*encoded*/, Index /*decoded_size*/) const { return false; }

  // Fills `parts`, which are sorted and apart, from the `decoded_size` decoded bytes. A codec that
  // has no better way to do that than `Decode` returns false.
  virtual absl::StatusOr<bool> DecodeParts(const Handle& /*encoded*/, Index /*decoded_size*/,
                                           absl::Span<const ReadRequest> /*parts*/) const {
    return false;
  }

  // Has a value if DecodeParts needs only a part of the encoded bytes, and asks for it in two
  // calls of Read: one for the table, and one for all the blocks that hold the parts.
  virtual std::optional<CodecBlocks> EncodedBlocks(Index /*decoded_size*/) const {
    return std::nullopt;
  }
};

// What a codec is given to encode: elements in C order.
struct CodecInput {
  DataType dtype;
  RankVector<Index> shape;
  bool big_endian = false;  // Only after they have become bytes, as in all of Zarr v2.
  int zarr_format = 3;      // 0 for a filter of HDF5.
};

// `options` is the codec's configuration in the metadata. A codec whose output is elements of
// another type or shape changes `input` to match. If the factory returns Unimplemented, the array
// still opens, and the error comes when a chunk must be decoded or encoded.
using CodecFactory = std::function<absl::StatusOr<std::shared_ptr<const Codec>>(
    const nlohmann::json& options, CodecInput& input)>;

// Zarr v3 lists codecs in this order, with exactly one of the second kind.
enum class CodecKind : std::uint8_t { kArrayToArray, kArrayToBytes, kBytesToBytes };

// All that ixform knows about a codec. Only `factory` is required.
struct CodecDefinition {
  CodecFactory factory;

  // If unset, it is kArrayToArray where the factory changes its input or where a new array lists it
  // before "bytes" or an array codec, and otherwise kBytesToBytes.
  std::optional<CodecKind> kind;

  // Whether it encodes each element alone, so that it may also stand before a shard.
  bool is_elementwise = false;

  // For a new array: refuses options that are not valid, and adds the defaults. If unset, the
  // options are stored as they were given.
  std::function<absl::Status(nlohmann::json& options, const CodecInput& input)> complete_options;

  // What a new Zarr v3 array calls it, if that is not the name that it was added under.
  std::string zarr3_name;

  // The number of the HDF5 filter that it decodes, or 0, and how that filter's parameters become
  // options. If that function is unset, there are no options.
  int hdf5_filter = 0;
  std::function<void(absl::Span<const unsigned> parameters, nlohmann::json& options)> hdf5_options;

  // Whether it only adds a checksum.
  bool is_checksum = false;

  // The boolean option that turns on a checksum of its own. A new array sets it, unless it is given
  // or the array has another checksum.
  std::string checksum_option;

  // The options that describe the elements, which a copy takes from its own type.
  std::vector<std::string> element_options;
};

// Finds a codec that a context lacks, by the name that an array of this format gives it. It returns
// Unimplemented if there is none.
using CodecFinder =
    std::function<absl::StatusOr<CodecDefinition>(const std::string& name, int zarr_format)>;

}  // namespace ixform
