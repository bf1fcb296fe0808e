// Turns a list of Zarr codecs into a chunk format. Transposes and the byte order become part of the
// layout wherever they can, so that they cost no pass of their own.

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/context/codecs.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/element/records.h"
#include "ixform/storage/store/handles.h"
#include "ixform/storage/zarr/metadata.h"

namespace ixform::internal {
namespace {

template <typename T>
RankVector<T> Permuted(const RankVector<T>& values, absl::Span<const int> order) {
  RankVector<T> permuted;
  for (const int d : order) permuted.push_back(values[d]);
  return permuted;
}

class FormatBuilder {
 public:
  // order[i] is the dimension of `shape` that the codecs see as dimension i.
  FormatBuilder(const DataType& dtype, IndexSpan shape, RankVector<int> order, int version,
                std::string_view fill, const Context& context)
      : dtype_(dtype),
        fill_(fill),
        coded_fill_(fill),
        shape_(shape.begin(), shape.end()),
        order_(std::move(order)),
        context_(context),
        input_{.dtype = dtype, .shape = Permuted(shape_, order_), .zarr_format = version} {}

  // Only once.
  absl::StatusOr<ChunkFormat> Build(const Json& codecs) {
    if (!codecs.is_array())
      return InvalidArgument("the codecs are ", Brief(codecs), ", not a list");
    if (codecs.size() > kMaxCodecs)
      return InvalidArgument(codecs.size(), " codecs are past the limit of ", kMaxCodecs);
    is_before_shard_ = std::ranges::any_of(codecs, [](const Json& entry) {
      return Extension::From(entry).name == "sharding_indexed";
    });
    for (const Json& entry : codecs) {
      const Extension codec = Extension::From(entry);
      if (codec.name.empty()) return InvalidArgument("the codec ", Brief(entry), " has no name");
      IXFORM_RETURN_IF_ERROR(Add(codec));
    }
    if (shard_)
      return ChunkFormat{.dtype = dtype_,
                         .shape = shape_,
                         .codecs = std::move(chain_),
                         .shard = std::move(shard_)};
    if (dtype_.is_variable_length() && !is_bytes_)
      return InvalidArgument(dtype_.name(), " needs the codec vlen-utf8 or vlen-bytes");
    IXFORM_ASSIGN_OR_RETURN(ChunkFormat format, ChunkFormat::Plain(dtype_, shape_));
    format.SetOrder(order_);
    format.swap_unit = swap_unit_;
    format.codecs = std::move(chain_);
    return format;
  }

 private:
  absl::Status Add(const Extension& codec) {
    const bool is_shard = codec.name == "sharding_indexed";
    if (is_bytes_ && (codec.is_layout() || is_shard)) {
      return InvalidArgument("the codec \"", codec.name,
                             "\" comes after the elements have become bytes");
    }
    if (codec.name == "transpose") return AddTranspose(codec.options);
    if (codec.is_serializer()) return AddSerializer(codec);
    if (is_shard) return At(AddShard(codec.options), codec.name);
    if (!is_bytes_ && dtype_.is_variable_length())
      return Unsupported("the codec \"", codec.name, "\" does not support ", dtype_.name());
    const DataType given = input_.dtype;
    absl::StatusOr<MadeCodec> made = MakeZarrCodec(context_, codec.name, codec.options, input_);
    if (absl::IsCancelled(made.status())) return made.status();
    // After a missing codec the input is not known, so a refusal of it means nothing.
    if (absl::IsUnimplemented(made.status()) || (!made.ok() && !missing_.ok())) {
      missing_.Update(made.status());
      made = MadeCodec{.codec = MakeMissingCodec(missing_), .is_elementwise = true};
    }
    if (!made.ok()) return made.status();
    if (made->kind == CodecKind::kArrayToBytes) is_bytes_ = true;
    if (!made->is_elementwise && not_elementwise_.empty()) not_elementwise_ = codec.name;
    if (is_before_shard_ && not_elementwise_.empty()) FollowFill(codec, *made->codec, given);
    chain_.Append(codec.name, std::move(made->codec));
    filters_.push_back(codec.ToJson());
    return absl::OkStatus();
  }

  // Zarr's own filters encode the fill value for the codecs after them. Those of numcodecs pass on
  // the same number, which need not decode to itself.
  void FollowFill(const Extension& filter, const Codec& codec, const DataType& given) {
    if (!coded_fill_) return;
    const std::string before = *std::exchange(coded_fill_, std::nullopt);
    if (filter.name == filter.plain_name()) {
      absl::StatusOr<std::string> coded = NoThrow([&] { return codec.Encode(AsBytes(before)); });
      if (coded.ok()) coded_fill_ = *std::move(coded);
      return;
    }
    passes_fill_on_ = true;
    std::string same(input_.dtype.item_size(), '\0');
    if (given == input_.dtype) {
      coded_fill_ = before;
    } else if (StoreReal(input_.dtype, LoadReal(given, AsBytes(before).data()),
                         AsMutableBytes(same).data())) {
      coded_fill_ = std::move(same);
    }
  }

  // What the filters so far make of a chunk that the shard after them leaves out.
  std::optional<std::string> FindAbsentElement() const {
    if (!passes_fill_on_ || !coded_fill_) return std::nullopt;
    std::string element(fill_.size(), '\0');
    const absl::Status status = chain_.Decode(MemoryHandle(AsBytes(*coded_fill_)),
                                              std::ssize(element), AsMutableBytes(element).data());
    if (!status.ok() || element == fill_) return std::nullopt;
    return element;
  }

  absl::Status AddTranspose(const Json& options) {
    IXFORM_ASSIGN_OR_RETURN(const RankVector<int> order,
                            ParseOrder(Member(options, "order"), input_.shape.size()));
    if (chain_.empty()) {
      order_ = Permuted(order_, order);
    } else {
      chain_.Append("transpose", MakeTranspose(input_, order));
      not_elementwise_ = "transpose";
    }
    input_.shape = Permuted(input_.shape, order);
    return absl::OkStatus();
  }

  absl::Status AddSerializer(const Extension& codec) {
    is_bytes_ = true;
    const bool is_for_strings =
        codec.plain_name() == "vlen-utf8" || codec.plain_name() == "vlen-bytes";
    if (dtype_.is_variable_length() ? !is_for_strings : codec.plain_name().starts_with("vlen-")) {
      return Unsupported("the codec \"", codec.name, "\" does not support ", dtype_.name());
    }
    const Json& endian = Unboxed(Member(codec.options, "endian"));
    const std::string word = absl::AsciiStrToLower(ToText(endian));
    if (!endian.is_null() && word != "little" && word != "big")
      return InvalidArgument("\"endian\" is ", Brief(endian), R"(, not "little" or "big")");
    input_.big_endian = word == "big";
    // In v2 each field of a record has a byte order of its own.
    const DataType stored =
        input_.zarr_format == 2 ? Packed(input_.dtype) : Packed(input_.dtype, input_.big_endian);
    if (stored != input_.dtype) {
      chain_.Append(codec.name, MakeRecordPacking(input_.dtype, stored));
      input_.dtype = stored;
    } else if (input_.big_endian && chain_.empty()) {
      swap_unit_ = SwapUnit(dtype_);
    } else if (input_.big_endian) {
      chain_.Append(codec.name, MakeByteSwap(SwapUnit(input_.dtype)));
    }
    return absl::OkStatus();
  }

  absl::Status AddShard(const Json& options) {
    is_bytes_ = true;
    // A filter of single elements is the same before and after the cut into inner chunks.
    if (!not_elementwise_.empty())
      return Unsupported("the codec \"", not_elementwise_, "\" is not supported before it");
    Json inner_codecs = Listed(Member(options, "codecs"));
    if (inner_codecs.is_array())
      inner_codecs.insert(inner_codecs.begin(), filters_.begin(), filters_.end());
    auto shard = std::make_shared<ShardFormat>();
    shard->absent = FindAbsentElement();
    chain_ = {};
    IXFORM_ASSIGN_OR_RETURN(const RankVector<Index> seen,
                            ParseSizes(Member(options, "chunk_shape"), "chunk_shape"));
    RankVector<Index> inner(shape_.size());
    RankVector<Index> counts(shape_.size() + 1, 2);
    for (size_t i = 0; i < shape_.size() || i < seen.size(); ++i) {
      if (seen.size() != shape_.size() || seen[i] == 0 || input_.shape[i] % seen[i] != 0) {
        return InvalidArgument("chunks of shape ", Tuple(seen), " do not divide shards of shape ",
                               Tuple(input_.shape));
      }
      inner[order_[i]] = seen[i];
      counts[order_[i]] = input_.shape[i] / seen[i];
    }
    if (SaturatingProduct(counts, sizeof(uint64_t)) > kMaxShardIndexBytes) {
      return InvalidArgument("the shard index for chunks of ", Tuple(seen), " in ",
                             Tuple(input_.shape), " is past the limit of ", kMaxShardIndexBytes,
                             " bytes");
    }
    IXFORM_ASSIGN_OR_RETURN(shard->grid, ChunkGrid::Regular(inner));
    IXFORM_ASSIGN_OR_RETURN(
        shard->inner, FormatBuilder(dtype_, inner, order_, input_.zarr_format, fill_, context_)
                          .Build(inner_codecs));
    RankVector<int> index_order = order_;
    index_order.push_back(static_cast<int>(order_.size()));
    const std::string no_entry(sizeof(uint64_t), '\xff');
    FormatBuilder index(DataType::Of<uint64_t>(), counts, index_order, input_.zarr_format, no_entry,
                        context_);
    IXFORM_ASSIGN_OR_RETURN(
        shard->index, At(index.Build(Listed(Member(options, "index_codecs"))), "index_codecs"));
    IXFORM_RETURN_IF_ERROR(At(index.missing_, "index_codecs"));
    const std::optional<Index> index_bytes =
        shard->index.codecs.EncodedSize(shard->index.decoded_bytes);
    if (!index_bytes || shard->index.shard)
      return InvalidArgument("\"index_codecs\" must give an index of a fixed size");
    shard->index_bytes = *index_bytes;
    const Json& location = Unboxed(Member(options, "index_location"));
    shard->index_first = location == "start";
    if (!location.is_null() && location != "end" && !shard->index_first) {
      return InvalidArgument("\"index_location\" is ", Brief(location),
                             R"(, not "start" or "end")");
    }
    shard_ = std::move(shard);
    return absl::OkStatus();
  }

  const DataType dtype_;
  const std::string_view fill_;
  std::optional<std::string> coded_fill_;  // After the filters so far, if they can store it.
  bool passes_fill_on_ = false;
  bool is_before_shard_ = false;
  const RankVector<Index> shape_;
  RankVector<int> order_;
  const Context& context_;
  CodecInput input_;
  CodecChain chain_;
  Json filters_ = Json::array();  // The codecs in the chain.
  std::string not_elementwise_;   // The name of one of them that cannot stand before a shard.
  absl::Status missing_;          // Why the first of them that could not be made was not.
  bool is_bytes_ = false;
  int swap_unit_ = 1;
  std::shared_ptr<const ShardFormat> shard_;
};

}  // namespace

absl::StatusOr<ChunkFormat> BuildChunkFormat(const ZarrMetadata& metadata, IndexSpan shape,
                                             const Context& context) {
  RankVector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  return FormatBuilder(metadata.dtype, shape, std::move(order), metadata.version, metadata.fill,
                       context)
      .Build(metadata.codecs);
}

}  // namespace ixform::internal
