#include "ixform/storage/zarr/codec_list.h"

#include <algorithm>
#include <random>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/context/codecs.h"
#include "ixform/storage/element/records.h"
#include "ixform/storage/store/handles.h"

namespace ixform::internal {
namespace {

class ListCompleter {
 public:
  ListCompleter(CodecInput input, const Context& context)
      : input_(std::move(input)), context_(context), without_finder_(context) {
    without_finder_.set_codec_finder(nullptr);
  }

  absl::StatusOr<CodecList> Complete(const std::vector<Extension>& codecs) && {
    for (size_t i = 0; i < codecs.size(); ++i) {
      if (codecs[i].is_serializer())
        list_.big_endian = Member(codecs[i].options, "endian") == "big";
      const CodecDefinition* added = AddedCodec(context_, codecs[i].name);
      if (codecs[i].is_layout() || (added != nullptr && added->kind == CodecKind::kArrayToArray))
        last_array_codec_ = i;
      has_checksum_ |= added != nullptr && added->is_checksum;
    }
    input_.big_endian = input_.zarr_format == 2 && list_.big_endian;
    for (size_t i = 0; i < codecs.size(); ++i) IXFORM_RETURN_IF_ERROR(Add(codecs[i], i));
    return std::move(list_);
  }

 private:
  absl::Status Add(Extension codec, size_t position) {
    if (codec.is_serializer()) return absl::OkStatus();
    if (codec.name == "sharding_indexed")
      return InvalidArgument("give shards as a shape, not as a codec");
    if (codec.name == "transpose") {
      IXFORM_ASSIGN_OR_RETURN(const RankVector<int> order,
                              ParseOrder(Member(codec.options, "order"), input_.shape.size()));
      const RankVector<Index> shape = input_.shape;
      for (size_t d = 0; d < order.size(); ++d) input_.shape[d] = shape[order[d]];
      return Place({codec.name, {{"order", absl::MakeConstSpan(order)}}}, CodecKind::kArrayToArray);
    }
    IXFORM_ASSIGN_OR_RETURN(const CodecDefinition definition,
                            FindCodec(context_, codec.name, input_.zarr_format));
    if (input_.dtype.is_variable_length()) {
      if (definition.kind.value_or(CodecKind::kBytesToBytes) != CodecKind::kBytesToBytes)
        return Unsupported("the codec \"", codec.name, "\" does not support ", input_.dtype.name());
      BecomeBytes(std::nullopt);
    }
    // Records are stored without their padding.
    input_.dtype = Packed(input_.dtype);
    if (!definition.checksum_option.empty() && !has_checksum_)
      codec.options.emplace(definition.checksum_option, true);
    if (definition.complete_options) {
      IXFORM_RETURN_IF_ERROR(
          At(NoThrow([&] { return definition.complete_options(codec.options, input_); }),
             "codec \"", codec.name, "\""));
      codec.name = std::string(codec.plain_name());
    }
    if (input_.zarr_format == 3 && !definition.zarr3_name.empty())
      codec.name = definition.zarr3_name;

    // What a codec that was added refuses is not passed on to the finder, as it is in a read.
    const Context& makers =
        AddedCodec(context_, codec.name) != nullptr ? without_finder_ : context_;
    const CodecInput before = input_;
    IXFORM_ASSIGN_OR_RETURN(const MadeCodec made,
                            MakeZarrCodec(makers, codec.name, codec.options, input_));
    const bool seems_on_elements = input_.dtype != before.dtype || input_.shape != before.shape ||
                                   position < last_array_codec_;
    const CodecKind kind = definition.kind.value_or(
        seems_on_elements && !HasBytes() ? CodecKind::kArrayToArray : CodecKind::kBytesToBytes);
    if (kind != CodecKind::kArrayToArray) {
      CodecChain chain;
      chain.Append(codec.name, made.codec);
      const Index size = SaturatingProduct(before.shape, before.dtype.item_size());
      if (const std::optional<Index> encoded = chain.EncodedSize(size); encoded != size)
        BecomeBytes(has_known_size_ ? encoded : std::nullopt);
    }
    return Place(std::move(codec), kind);
  }

  bool HasBytes() const { return list_.serializer || !list_.compressors.empty(); }

  // One byte stands for any number of them, since only 1 divides it.
  void BecomeBytes(std::optional<Index> size) {
    has_known_size_ = size.has_value();
    input_.dtype = DataType::Of<uint8_t>();
    input_.shape = {size.value_or(1)};
  }

  absl::Status Place(Extension codec, CodecKind kind) {
    if (kind == CodecKind::kBytesToBytes) {
      list_.compressors.push_back(std::move(codec));
    } else if (HasBytes()) {
      return InvalidArgument("the codec \"", codec.name, "\" must come before \"",
                             (list_.serializer ? *list_.serializer : list_.compressors[0]).name,
                             "\"");
    } else if (kind == CodecKind::kArrayToBytes) {
      list_.serializer = std::move(codec);
    } else {
      list_.filters.push_back(std::move(codec));
    }
    return absl::OkStatus();
  }

  CodecInput input_;
  const Context& context_;
  Context without_finder_;
  size_t last_array_codec_ = 0;
  bool has_known_size_ = true;
  bool has_checksum_ = false;
  CodecList list_;
};

// Fails unless a compressor that the context's finder gave can be used here, and returns noise
// unchanged. Nothing else says whether it loses anything.
absl::Status CheckKeepsValues(const Extension& found, CodecInput input, const Context& context) {
  constexpr Index kMostBytes = Index{1} << 20;
  const auto size = [&] { return SaturatingProduct(input.shape, input.dtype.item_size()); };
  while (size() > kMostBytes && SaturatingProduct(input.shape) > 1) {
    Index& longest = *std::ranges::max_element(input.shape);
    longest = CeilDiv<Index>(longest, 2);
  }
  absl::Status lossy = InvalidArgument("it may change values");
  IXFORM_ASSIGN_OR_RETURN(const CodecList list, CompleteCodecs(found.ToJson(), input, context));
  if (!list.filters.empty()) return lossy;
  const Extension& codec = list.serializer ? *list.serializer : list.compressors[0];
  // With the two high bits clear, any real number is finite.
  const unsigned mask = input.dtype.kind() == DataType::Kind::kBool ? 1 : 0x3f;
  std::string noise(size(), '\0');
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): it should be repeatable.
  for (char& byte : noise) byte = static_cast<char>(random() >> 8 & mask);

  IXFORM_ASSIGN_OR_RETURN(const MadeCodec made,
                          MakeZarrCodec(context, codec.name, codec.options, input));
  CodecChain chain;
  chain.Append(codec.name, made.codec);
  IXFORM_ASSIGN_OR_RETURN(const std::string encoded, chain.Encode(AsBytes(noise)));
  std::string decoded(noise.size(), '\0');
  IXFORM_RETURN_IF_ERROR(
      chain.Decode(MemoryHandle(encoded), std::ssize(noise), AsMutableBytes(decoded).data()));
  return decoded == noise ? absl::OkStatus() : lossy;
}

// The source may have stray options, which a strict writer refuses, and options that describe
// elements, which the copy takes from its own.
Json InheritOptions(const Json& options, const CodecDefinition& definition,
                    const CodecInput& input) {
  Json kept = Json::object();
  for (const auto& [key, value] : options.items()) {
    if (std::ranges::count(definition.element_options, key) > 0) continue;
    Json trial = {{key, value}};
    if (!definition.complete_options ||
        NoThrow([&] { return definition.complete_options(trial, input); }).ok())
      kept[key] = value;
  }
  return kept;
}

// An option that is not set may be unknown to the codec of the same name in the other version.
Json WithoutNulls(const Json& options) {
  Json kept = Json::object();
  for (const auto& [key, value] : options.items()) {
    if (!value.is_null()) kept[key] = value;
  }
  return kept;
}

}  // namespace

// Inside a shard, a checksum of the stored bytes lets a read stop decoding early. Elsewhere the
// compressor's own serves, which every reader knows.
Json DefaultCodecs(bool is_in_shards) {
  return is_in_shards ? Json::array({kDefaultCompressor, kDefaultChecksum})
                      : Json::array({kDefaultCompressor});
}

absl::StatusOr<CodecList> CompleteCodecs(const Json& listed, CodecInput input,
                                         const Context& context) {
  std::vector<Extension> codecs;
  for (const Json& entry : Listed(listed)) codecs.push_back(Extension::From(entry));
  return ListCompleter(std::move(input), context).Complete(codecs);
}

absl::StatusOr<InheritedCodecs> ChooseCopyCodecs(const SourceInfo& source, int zarr_format,
                                                 const Context& context) {
  // The filters of other formats are not all Zarr's. Behind a wrapper, a list shows that it is
  // Zarr's by saying how elements become bytes.
  const auto is_serializer = [](const Json& entry) {
    return Extension::From(entry).is_serializer();
  };
  const bool is_zarr_list =
      source.format.starts_with("zarr") || std::ranges::any_of(source.codecs, is_serializer);
  if (!is_zarr_list) return InheritedCodecs();
  constexpr Index kTrialSide = 16;
  const int rank = source.domain.rank();
  CodecInput input{.dtype = source.dtype, .zarr_format = zarr_format};
  input.shape = source.layout ? source.layout->chunks.ChunkShape(RankVector<Index>(rank, 0))
                              : source.domain.shape();
  if (!source.layout) {
    for (Index& size : input.shape) size = std::min(size, kTrialSide);
  }
  for (Index& size : input.shape) size = std::max<Index>(size, 1);
  const auto give_up = [&](std::string_view what,
                           const absl::Status& why) -> absl::StatusOr<InheritedCodecs> {
    if (absl::IsCancelled(why)) return why;
    return InheritedCodecs{.warning = absl::StrCat("the copy has ", kDefaultCompressor,
                                                   " in place of ", what, ": ", why.message())};
  };
  Json codecs = Json::array();
  bool has_own_checksum = false;
  bool lacks_checksum = false;
  for (const Json& entry : source.codecs) {
    Extension codec = Extension::From(entry);
    if (codec.is_layout()) continue;
    if (const CodecDefinition* added = AddedCodec(context, codec.name)) {
      if (added->kind == CodecKind::kArrayToArray) continue;
      // Most readers of v2 know no codec for a checksum, and there a compressor's own is always on.
      if (added->is_checksum && has_own_checksum && zarr_format == 2) continue;
      has_own_checksum |= !added->checksum_option.empty();
      codec.options = InheritOptions(codec.options, *added, input);
      if (!added->checksum_option.empty())
        lacks_checksum = Member(codec.options, added->checksum_option) != true;
      if (added->is_checksum) lacks_checksum = false;
    } else {
      codec.options = WithoutNulls(codec.options);
      if (const absl::Status kept = CheckKeepsValues(codec, input, context); !kept.ok())
        return give_up(codec.name, kept);
    }
    codecs.push_back(codec.ToJson());
  }
  // One that follows the compressor lets its chunks be carried over as they are.
  if (lacks_checksum && zarr_format == 3) codecs.push_back(kDefaultChecksum);
  if (const absl::Status fits = CompleteCodecs(codecs, input, context).status(); !fits.ok())
    return give_up("the source's codecs", fits);
  return InheritedCodecs{std::move(codecs)};
}

Json InnermostCodecs(const Json& codecs) {
  Json listed = Json::array();
  for (const Json& entry : codecs) {
    const Extension codec = Extension::From(entry);
    if (codec.name == "sharding_indexed")
      return InnermostCodecs(Listed(Member(codec.options, "codecs")));
    listed.push_back(codec.ToJson());
  }
  return listed;
}

Index SmallestDecodedPart(const Json& codecs) {
  CodecChain chain;
  CodecInput input;
  for (const Json& entry : codecs) {
    const Extension codec = Extension::From(entry);
    if (codec.name == "transpose" || codec.name == "bytes") continue;
    const absl::StatusOr<MadeCodec> made =
        MakeZarrCodec(Context(), codec.name, codec.options, input);
    if (!made.ok()) return kMaxChunkBytes;
    chain.Append(codec.name, made->codec);
  }
  if (chain.empty()) return 0;
  const std::optional<CodecBlocks> blocks = chain.EncodedBlocks(kMaxChunkBytes);
  return blocks ? blocks->block_size : kMaxChunkBytes;
}

}  // namespace ixform::internal
