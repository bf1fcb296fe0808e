#include "ixform/storage/zarr/compose.h"

#include <algorithm>

#include "ixform/storage/base/limits.h"
#include "ixform/storage/chunked/object_writer.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/element/records.h"
#include "ixform/storage/zarr/codec_list.h"
#include "ixform/storage/zarr/description.h"
#include "ixform/storage/zarr/elements.h"
#include "ixform/storage/zarr/metadata.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Halves the longest side until a chunk has about 1 MiB.
GridSizes DefaultChunks(IndexSpan shape, Index item_size) {
  RankVector<Index> sizes;
  for (const Index size : shape) sizes.push_back(size > 0 ? size : 1024);
  while (Product(sizes) != 1 && SaturatingProduct(sizes, item_size) > Index{3} << 19) {
    Index& longest = *std::ranges::max_element(sizes);
    longest = CeilDiv<Index>(longest, 2);
  }
  return sizes;
}

absl::StatusOr<ChunkGrid> ToGrid(const std::vector<ChunkSizes>& sizes, size_t rank,
                                 std::string_view what) {
  if (sizes.size() != rank)
    return InvalidArgument("the ", what, " have rank ", sizes.size(), ", but the array has rank ",
                           rank);
  return At(ChunkGrid::Create(sizes), what);
}

bool HasLabels(const CreateOptions& options) {
  return std::ranges::count(options.labels, "") < std::ssize(options.labels);
}

const char* StringCodec(const DataType& dtype) {
  return dtype.kind() == Kind::kString ? "vlen-utf8" : "vlen-bytes";
}

absl::Status AddV2(const CodecList& list, const DataType& dtype, const ChunkGrid& chunks,
                   const CreateOptions& options, ZarrDocuments& documents) {
  const Json grid = GridToJson(chunks);
  if (grid["name"] != "regular") return InvalidArgument("a rectilinear grid needs Zarr v3");
  Json& array = documents.array;
  array.update({{"chunks", grid["configuration"]["chunk_shape"]},
                {"dtype", ZarrTypeToJson(dtype, 2, list.big_endian)},
                {"order", "C"},
                {"dimension_separator", "."},
                {"compressor", nullptr},
                {"filters", nullptr}});
  if (dtype.is_variable_length()) array["filters"].push_back({{"id", StringCodec(dtype)}});
  std::vector<Extension> codecs = list.filters;
  if (list.serializer) codecs.push_back(*list.serializer);
  codecs.insert(codecs.end(), list.compressors.begin(), list.compressors.end());
  for (size_t i = 0; i < codecs.size(); ++i) {
    if (codecs[i].name == "transpose") {
      const auto order = codecs[i].options["order"].get<std::vector<int>>();
      if (i > 0 || !std::ranges::is_sorted(order, std::greater())) {
        return InvalidArgument(
            "Zarr v2 has only one transpose: the reversal, before any other codec");
      }
      array["order"] = "F";
      continue;
    }
    Json entry = codecs[i].options;
    entry["id"] = codecs[i].name;
    const bool is_compressor = i + 1 == codecs.size() && i >= list.filters.size();
    (is_compressor ? array["compressor"] : array["filters"].emplace_back()) = std::move(entry);
  }
  documents.attributes = options.attributes.is_null() ? Json::object() : options.attributes;
  if (HasLabels(options)) documents.attributes["_ARRAY_DIMENSIONS"] = options.labels;
  return absl::OkStatus();
}

Json V3Codecs(const CodecList& list, const DataType& dtype) {
  Json codecs = Json::array();
  for (const Extension& codec : list.filters) codecs.push_back(codec.ToJson());
  const Extension usual =
      dtype.is_variable_length()
          ? Extension{StringCodec(dtype), Json::object()}
          : Extension{"bytes", {{"endian", list.big_endian ? "big" : "little"}}};
  codecs.push_back(list.serializer.value_or(usual).ToJson());
  for (const Extension& codec : list.compressors) {
    // A standard codec with no options has no configuration. zarr-python needs one for numcodecs'.
    const bool is_bare = codec.options.empty() && codec.name == codec.plain_name();
    codecs.push_back(is_bare ? Json{{"name", codec.name}} : codec.ToJson());
  }
  return codecs;
}

absl::Status AddV3(const CodecList& list, const DataType& dtype, const ChunkGrid& chunks,
                   const CreateOptions& options, Json& array) {
  Json grid = GridToJson(chunks);
  Json codecs = V3Codecs(list, dtype);
  if (!options.shards.empty()) {
    if (grid["name"] != "regular")
      return InvalidArgument("the chunks inside shards must be regular");
    const Json index_codecs =
        V3Codecs({.compressors = {{std::string(kDefaultChecksum)}}}, DataType::Of<uint64_t>());
    codecs = Json::array({Extension{"sharding_indexed",
                                    {{"chunk_shape", grid["configuration"]["chunk_shape"]},
                                     {"codecs", codecs},
                                     {"index_codecs", index_codecs},
                                     {"index_location", "end"}}}
                              .ToJson()});
    IXFORM_ASSIGN_OR_RETURN(const ChunkGrid shards,
                            ToGrid(options.shards, chunks.rank(), "shards"));
    grid = GridToJson(shards);
  }
  array.update(
      {{"node_type", "array"},
       {"data_type", ZarrTypeToJson(dtype, 3, false)},
       {"chunk_grid", grid},
       {"chunk_key_encoding", Extension{"default", {{"separator", "/"}}}.ToJson()},
       {"codecs", codecs},
       {"attributes", options.attributes.is_null() ? Json::object() : options.attributes}});
  if (HasLabels(options)) {
    for (const std::string& label : options.labels)
      array["dimension_names"].push_back(label.empty() ? Json() : Json(label));
  }
  return absl::OkStatus();
}

// Reads the documents as they will be stored, with every limit that opening applies.
absl::StatusOr<ZarrMetadata> ReadBack(const ZarrDocuments& documents) {
  ZarrDocuments stored{documents.version};
  IXFORM_ASSIGN_OR_RETURN(stored.array, ParseJson(DumpJson(documents.array, 2)));
  IXFORM_ASSIGN_OR_RETURN(stored.attributes, ParseJson(DumpJson(documents.attributes, 2)));
  return ParseZarrMetadata(stored);
}

}  // namespace

absl::StatusOr<ZarrDocuments> ComposeZarrDocuments(IndexSpan shape, const DataType& dtype,
                                                   const CreateOptions& given,
                                                   const Context& context) {
  IXFORM_ASSIGN_OR_RETURN(const CreateOptions options, WithMissingValue(given, dtype));
  const int version = options.zarr_format;
  if (version != 2 && version != 3)
    return InvalidArgument("the Zarr format is ", version, ", not 2 or 3");
  if (!options.attributes.is_null() && !options.attributes.is_object())
    return InvalidArgument("the attributes are not an object");
  if (shape.size() > kMaxRank)
    return InvalidArgument("rank ", shape.size(), " is past the limit of ", kMaxRank);
  IXFORM_RETURN_IF_ERROR(IndexDomain::FromShape(shape, options.labels).status());
  const bool is_base64 = dtype.kind() == Kind::kRecord || dtype.kind() == Kind::kFixedBytes;
  if (is_base64 && dtype.fields().empty() && dtype.item_size() / 3 * 4 > kMaxMetadataBytes) {
    return InvalidArgument("the fill value of ", dtype.name(), " is past the limit of ",
                           kMaxMetadataBytes, " bytes of metadata");
  }
  IXFORM_ASSIGN_OR_RETURN(const std::string fill, ParseFillValue(options.fill_value, dtype));
  if (!options.shards.empty() && (version == 2 || options.chunks.empty()))
    return InvalidArgument("shards need Zarr v3, and a chunk shape");
  IXFORM_ASSIGN_OR_RETURN(
      const ChunkGrid chunks,
      ToGrid(options.chunks.empty() ? DefaultChunks(shape, dtype.item_size()) : options.chunks,
             shape.size(), "chunks"));
  const CodecInput input{.dtype = dtype, .shape = LargestChunk(chunks), .zarr_format = version};
  IXFORM_RETURN_IF_ERROR(ChunkFormat::Plain(dtype, input.shape).status());
  const Json codecs =
      options.codecs.is_null() ? DefaultCodecs(!options.shards.empty()) : options.codecs;
  IXFORM_ASSIGN_OR_RETURN(const CodecList list, CompleteCodecs(codecs, input, context));

  ZarrDocuments documents{version,
                          {{"zarr_format", version},
                           {"shape", shape},
                           {"fill_value", StoredFillValue(fill, dtype, version)}}};
  if (version == 2 && options.null_fill_value) documents.array["fill_value"] = nullptr;
  IXFORM_RETURN_IF_ERROR(version == 2 ? AddV2(list, dtype, chunks, options, documents)
                                      : AddV3(list, dtype, chunks, options, documents.array));
  IXFORM_ASSIGN_OR_RETURN(const ZarrMetadata metadata, At(ReadBack(documents), "the metadata"));
  IXFORM_RETURN_IF_ERROR(BuildChunkFormat(metadata, LargestChunk(metadata.grid), context).status());
  if (metadata.dtype.full_name() != dtype.full_name()) {
    Json& layout = documents.array[kRecordLayoutKey] = RecordToJson(dtype);
    layout["must_understand"] = false;
    IXFORM_RETURN_IF_ERROR(At(ReadBack(documents).status(), "the metadata"));
  }
  return documents;
}

}  // namespace ixform::internal
