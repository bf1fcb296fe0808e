#include "ixform/storage/codec/chain.h"

#include <algorithm>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/store/handles.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Too little room is the data's fault, once there is no more to give.
absl::Status AsDamage(const absl::Status& status) {
  return absl::IsOutOfRange(status) ? DataLoss(status.message()) : status;
}

}  // namespace

std::optional<Index> CodecChain::EncodedSize(Index decoded_size) const {
  std::optional<Index> size = decoded_size;
  for (size_t i = 0; i < stages_.size() && size; ++i) size = stages_[i].codec->EncodedSize(*size);
  return size;
}

absl::StatusOr<Bytes> CodecChain::Undo(size_t first, Index capacity, const Handle& stored,
                                       Buffer& scratch) const {
  absl::InlinedVector<Index, 8> capacities = {capacity};
  for (const Stage& stage : stages_) {
    const Index next =
        stage.codec->EncodedSize(capacities.back()).value_or(MaxEncodedBytes(capacities.back()));
    capacities.push_back(std::min(next, MaxEncodedBytes(kMaxChunkBytes)));
  }
  if (stored.size() > MaxEncodedBytes(capacities.back())) {
    return OutOfRange("the chunk has ", stored.size(), " bytes, far more than its shape needs");
  }
  IXFORM_ASSIGN_OR_RETURN(Bytes bytes, ReadAll(stored, scratch));
  for (size_t i = stages_.size(); i-- > first;) {
    Buffer out(capacities[i]);
    IXFORM_ASSIGN_OR_RETURN(const Index size,
                            At(stages_[i].codec->Decode(bytes, out.span()), stages_[i].name));
    bytes = out.span().first(size);
    scratch = std::move(out);
  }
  return bytes;
}

absl::Status CodecChain::Decode(const Handle& stored, Index size, std::byte* whole,
                                absl::Span<const ReadRequest> parts) const {
  if (const std::optional<Index> expected = EncodedSize(size);
      expected && *expected != stored.size()) {
    return DataLoss("the chunk has ", stored.size(), " bytes, but its shape needs ", *expected);
  }
  if (stages_.empty())
    return parts.empty() ? stored.Read({{0, MutableBytes(whole, size)}}) : stored.Read(parts);
  const auto& [name, codec] = stages_[0];
  Buffer scratch;
  std::optional<MemoryHandle> undone;
  if (stages_.size() > 1 || stored.size() > MaxEncodedBytes(size)) {
    const absl::StatusOr<Bytes> bytes = Undo(1, size, stored, scratch);
    if (!bytes.ok()) return AsDamage(bytes.status());
    undone.emplace(*bytes);
  }
  const Handle& input = undone ? *undone : stored;
  if (!parts.empty() && std::ssize(parts[0].into) != size) {
    const absl::StatusOr<bool> done = At(codec->DecodeParts(input, size, parts), name);
    if (!done.ok() || *done) return AsDamage(done.status());
  }
  IXFORM_ASSIGN_OR_RETURN(const Bytes encoded, ReadAll(input, scratch));
  const Buffer room = whole == nullptr ? Buffer(size) : Buffer();
  const MutableBytes decoded(whole == nullptr ? room.data() : whole, size);
  const absl::StatusOr<Index> made = At(codec->Decode(encoded, decoded), name);
  if (!made.ok()) return AsDamage(made.status());
  if (*made != size)
    return DataLoss(name, ": the chunk decodes to ", *made, " bytes, but its shape needs ", size);
  for (const auto& [offset, into] : parts) {
    if (into.data() != &decoded[offset]) std::copy_n(&decoded[offset], into.size(), into.data());
  }
  return absl::OkStatus();
}

absl::StatusOr<Bytes> CodecChain::DecodeUnsized(const Handle& stored, Buffer& scratch) const {
  for (Index capacity = 8 * std::min(stored.size(), kMaxChunkBytes) + 4096;; capacity *= 8) {
    absl::StatusOr<Bytes> bytes = Undo(0, std::min(capacity, kMaxChunkBytes), stored, scratch);
    if (!absl::IsOutOfRange(bytes.status())) return bytes;
    if (capacity >= kMaxChunkBytes)
      return DataLoss("the chunk decodes past the limit of ", kMaxChunkBytes, " bytes");
  }
}

absl::StatusOr<std::string> CodecChain::Encode(Bytes decoded) const {
  if (stages_.empty()) return std::string(AsText(decoded));
  std::string encoded;
  for (const auto& [name, codec] : stages_) {
    IXFORM_ASSIGN_OR_RETURN(encoded, At(codec->Encode(decoded), name));
    decoded = AsBytes(encoded);
  }
  return encoded;
}

}  // namespace ixform::internal
