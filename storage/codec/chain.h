// The codecs of a chunk, applied one after the other.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/codec.h"

namespace ixform::internal {

// Its errors name the codec. Nothing that a codec throws gets past it.
class CodecChain {
 public:
  // In the order of encoding.
  void Append(std::string name, std::shared_ptr<const Codec> codec);

  bool empty() const { return stages_.empty(); }

  std::optional<Index> EncodedSize(Index decoded_size) const;

  // Has a value if Decode needs only a part of the stored bytes for `parts`. See Codec.
  std::optional<CodecBlocks> EncodedBlocks(Index decoded_size) const;

  // The data must decode to exactly `size` bytes. They go to `whole`, unless there are `parts`,
  // which are sorted and apart. Then only those are sure to be filled, and `whole` is null or room
  // to work in, where a part may lie at its own place.
  absl::Status Decode(const Handle& stored, Index size, std::byte* whole,
                      absl::Span<const ReadRequest> parts = {}) const;

  // For data whose length is not known beforehand. The result lies in `scratch` or in `stored`.
  // The first try has room for at least `guess` bytes.
  absl::StatusOr<Bytes> DecodeUnsized(const Handle& stored, Buffer& scratch, Index guess = 0) const;

  absl::StatusOr<std::string> Encode(Bytes decoded) const;

  // How many codecs it has before the checksums at its end, and how many in all.
  size_t CountBeforeChecksums() const;
  size_t size() const { return stages_.size(); }

  // Verifies a stored chunk of `size` decoded bytes, and gives it the checksums of `target` in
  // place of its own. Before those, the two chains must be alike. With `wants_checksum`, one
  // that cannot be seen to have the compressor's own is encoded again.
  absl::StatusOr<std::string> Carry(const Handle& stored, Index size, const CodecChain& target,
                                    bool wants_checksum) const;

 private:
  // Calls a codec, which may be a user's, and checks what comes back.
  struct Stage {
    std::optional<Index> EncodedSize(Index decoded_size) const;
    absl::StatusOr<Index> Decode(Bytes encoded, MutableBytes decoded) const;

    std::string name;
    std::shared_ptr<const Codec> codec;
  };

  // Undoes the stages from the last down to `first`, given room for `capacity` bytes before stage
  // 0.
  absl::StatusOr<Bytes> Undo(size_t first, Index capacity, const Handle& stored,
                             Buffer& scratch) const;

  std::vector<Stage> stages_;
};

}  // namespace ixform::internal
