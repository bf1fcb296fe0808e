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

std::optional<Index> CodecChain::Stage::EncodedSize(Index decoded_size) const {
  const std::optional<Index> size = NoThrow([&]() -> absl::StatusOr<std::optional<Index>> {
                                      return codec->EncodedSize(decoded_size);
                                    }).value_or(std::nullopt);
  return size >= 0 ? size : std::nullopt;
}

absl::StatusOr<Index> CodecChain::Stage::Decode(Bytes encoded, MutableBytes decoded) const {
  absl::StatusOr<Index> size = At(NoThrow([&] { return codec->Decode(encoded, decoded); }), name);
  if (size.ok() && (*size < 0 || *size > std::ssize(decoded)))
    return DataLoss(name, ": it says that it wrote ", *size, " bytes into ", decoded.size());
  return size;
}

void CodecChain::Append(std::string name, std::shared_ptr<const Codec> codec) {
  stages_.push_back({std::move(name), std::move(codec)});
}

std::optional<CodecBlocks> CodecChain::EncodedBlocks(Index decoded_size) const {
  if (stages_.size() != 1) return std::nullopt;
  const std::optional<CodecBlocks> blocks =
      NoThrow([&]() -> absl::StatusOr<std::optional<CodecBlocks>> {
        return stages_[0].codec->EncodedBlocks(decoded_size);
      }).value_or(std::nullopt);
  return blocks && blocks->table_size > 0 && blocks->block_size > 0 ? blocks : std::nullopt;
}

std::optional<Index> CodecChain::EncodedSize(Index decoded_size) const {
  std::optional<Index> size = decoded_size;
  for (size_t i = 0; i < stages_.size() && size; ++i) size = stages_[i].EncodedSize(*size);
  return size;
}

absl::StatusOr<Bytes> CodecChain::Undo(size_t first, Index capacity, const Handle& stored,
                                       Buffer& scratch) const {
  absl::InlinedVector<Index, 8> capacities = {capacity};
  for (const Stage& stage : stages_) {
    const Index next =
        stage.EncodedSize(capacities.back()).value_or(MaxEncodedBytes(capacities.back()));
    capacities.push_back(std::min(next, MaxEncodedBytes(kMaxChunkBytes)));
  }
  if (stored.size() > MaxEncodedBytes(capacities.back())) {
    return OutOfRange("the chunk has ", stored.size(), " bytes, far more than its shape needs");
  }
  IXFORM_ASSIGN_OR_RETURN(Bytes bytes, ReadAll(stored, scratch));
  for (size_t i = stages_.size(); i-- > first;) {
    Buffer out(capacities[i]);
    IXFORM_ASSIGN_OR_RETURN(const Index size, stages_[i].Decode(bytes, out.span()));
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
  const Stage& first = stages_[0];
  Buffer scratch;
  std::optional<MemoryHandle> undone;
  if (stages_.size() > 1 || stored.size() > MaxEncodedBytes(size)) {
    const absl::StatusOr<Bytes> bytes = Undo(1, size, stored, scratch);
    if (!bytes.ok()) return AsDamage(bytes.status());
    undone.emplace(*bytes);
  }
  const Handle& input = undone ? *undone : stored;
  if (!parts.empty() && std::ssize(parts[0].into) != size) {
    const absl::StatusOr<bool> done =
        At(NoThrow([&] { return first.codec->DecodeParts(input, size, parts); }), first.name);
    if (!done.ok() || *done) return AsDamage(done.status());
  }
  IXFORM_ASSIGN_OR_RETURN(const Bytes encoded, ReadAll(input, scratch));
  const Buffer room = whole == nullptr ? Buffer(size) : Buffer();
  const MutableBytes decoded(whole == nullptr ? room.data() : whole, size);
  const absl::StatusOr<Index> made = first.Decode(encoded, decoded);
  if (!made.ok()) return AsDamage(made.status());
  if (*made != size)
    return DataLoss(first.name, ": the chunk decodes to ", *made, " bytes, but its shape needs ",
                    size);
  for (const auto& [offset, into] : parts) {
    if (into.data() != &decoded[offset]) std::copy_n(&decoded[offset], into.size(), into.data());
  }
  return absl::OkStatus();
}

absl::StatusOr<Bytes> CodecChain::DecodeUnsized(const Handle& stored, Buffer& scratch,
                                                Index guess) const {
  for (Index capacity = std::max(guess, 8 * std::min(stored.size(), kMaxChunkBytes) + 4096);;
       capacity *= 8) {
    absl::StatusOr<Bytes> bytes = Undo(0, std::min(capacity, kMaxChunkBytes), stored, scratch);
    if (!absl::IsOutOfRange(bytes.status())) return bytes;
    if (capacity >= kMaxChunkBytes)
      return DataLoss("the chunk decodes past the limit of ", kMaxChunkBytes, " bytes");
  }
}

// A checksum adds the same few bytes to data of any length.
size_t CodecChain::CountBeforeChecksums() const {
  static constexpr Index kSome = 1024;
  const auto is_checksum = [](const Stage& stage) {
    const Index added = stage.EncodedSize(kSome).value_or(kSome) - kSome;
    return added > 0 && stage.EncodedSize(2 * kSome) == 2 * kSome + added;
  };
  size_t count = stages_.size();
  while (count > 0 && is_checksum(stages_[count - 1])) --count;
  return count;
}

absl::StatusOr<std::string> CodecChain::Carry(const Handle& stored, Index size,
                                              const CodecChain& target, bool wants_checksum) const {
  const size_t count = CountBeforeChecksums();
  Buffer scratch;
  const absl::StatusOr<Bytes> bare = Undo(count, size, stored, scratch);
  if (!bare.ok()) return AsDamage(bare.status());
  CodecChain part;
  part.stages_.assign(stages_.begin(), stages_.begin() + count);
  const bool looks_whole = count == 1 && NoThrow([&]() -> absl::StatusOr<bool> {
                                           return target.stages_[0].codec->LooksWhole(*bare, size);
                                         }).value_or(false);
  if (!looks_whole) {
    const Buffer decoded(size);
    IXFORM_RETURN_IF_ERROR(part.Decode(MemoryHandle(*bare), size, decoded.data()));
    if (wants_checksum) return target.Encode(decoded.span());
  }
  part.stages_.assign(target.stages_.begin() + count, target.stages_.end());
  return part.Encode(*bare);
}

absl::StatusOr<std::string> CodecChain::Encode(Bytes decoded) const {
  if (stages_.empty()) return std::string(AsText(decoded));
  std::string encoded;
  for (const Stage& stage : stages_) {
    IXFORM_ASSIGN_OR_RETURN(encoded,
                            At(NoThrow([&] { return stage.codec->Encode(decoded); }), stage.name));
    decoded = AsBytes(encoded);
  }
  return encoded;
}

}  // namespace ixform::internal
