// Writes the metadata of a new array.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/zarr/elements.h"
#include "ixform/storage/zarr/metadata.h"

namespace ixform::internal {
namespace {

// Halves the longest side until a chunk has about 1 MiB.
std::vector<ChunkSizes> DefaultChunks(IndexSpan shape, Index item_size) {
  RankVector<Index> sizes;
  for (const Index size : shape) sizes.push_back(size > 0 ? size : 1024);
  while (Product(sizes) != 1 && SaturatingProduct(sizes, item_size) > Index{3} << 19) {
    Index& longest = *std::ranges::max_element(sizes);
    longest = CeilDiv<Index>(longest, 2);
  }
  return {sizes.begin(), sizes.end()};
}

absl::StatusOr<ChunkGrid> ToGrid(const std::vector<ChunkSizes>& sizes, size_t rank,
                                 std::string_view what) {
  if (sizes.size() != rank)
    return InvalidArgument("the ", what, " have rank ", sizes.size(), ", but the array has rank ",
                           rank);
  return At(ChunkGrid::Create(sizes), what);
}

// Every option that the codec's specification requires, with its default.
std::optional<Json> DefaultOptions(std::string_view name, const DataType& input, bool big_endian) {
  const Index item_size = input.is_variable_length() ? 1 : input.item_size();
  const std::string type = TypeString(input, big_endian);
  if (name == "zstd") return Json{{"level", 0}, {"checksum", false}};
  if (name == "gzip" || name == "zlib" || name == "bz2") return Json{{"level", 5}};
  if (name == "lz4") return Json{{"acceleration", 1}};
  if (name == "lzma")
    return Json{{"format", 1}, {"check", -1}, {"preset", nullptr}, {"filters", nullptr}};
  if (name == "blosc")
    return Json{{"cname", "zstd"},
                {"clevel", 5},
                {"shuffle", 1},
                {"typesize", item_size},
                {"blocksize", 0}};
  if (name == "shuffle") return Json{{"elementsize", item_size}};
  if (name == "delta") return Json{{"dtype", type}, {"astype", nullptr}};
  if (name == "fixedscaleoffset")
    return Json{{"dtype", type}, {"astype", nullptr}, {"scale", 1}, {"offset", 0}};
  if (name == "bitround") return Json{{"keepbits", nullptr}};
  if (name == "crc32" || name == "adler32") return Json{{"location", "start"}};
  if (name == "crc32c" || name == "fletcher32") return Json::object();
  return std::nullopt;
}

// A codec that is not built in passes as it is.
absl::StatusOr<Extension> Complete(const Extension& codec, const DataType& input, int version,
                                   bool big_endian) {
  const std::string name(codec.plain_name());
  std::optional<Json> options = DefaultOptions(name, input, version == 2 && big_endian);
  if (!options) return codec;
  for (const auto& [key, value] : codec.options.items()) {
    if (!options->contains(key))
      return InvalidArgument("the codec \"", name, "\" has no option \"", key, "\"");
    Json& option = (*options)[key];
    const bool is_whole =
        option.is_number() && key != "scale" && key != "offset" && key != "shuffle";
    if ((is_whole || option.is_boolean()) && !ToInteger(value)) {
      return InvalidArgument("\"", key, "\" of the codec \"", name, "\" is ", Brief(value),
                             ", not an integer");
    }
    const int number = IntegerOption(codec.options, key, 0);
    option = option.is_boolean() ? Json(number != 0) : is_whole ? Json(number) : value;
  }
  if (options->contains("astype") && (*options)["astype"].is_null())
    (*options)["astype"] = (*options)["dtype"];
  if (name == "shuffle" && (*options)["elementsize"] == 0)
    (*options)["elementsize"] = input.item_size();
  // Readers of v2 from before zstd had this option refuse it.
  if (name == "zstd" && version == 2 && (*options)["checksum"] == false) options->erase("checksum");
  if (name == "blosc") {
    constexpr const char* kShuffles[] = {"noshuffle", "shuffle", "bitshuffle"};
    const int shuffle = BloscShuffle(*options, input.item_size());
    (*options)["shuffle"] = version == 3 ? Json(kShuffles[shuffle]) : Json(shuffle);
    (*options)["cname"] = absl::AsciiStrToLower(ToText((*options)["cname"]));
    if (version == 2) options->erase("typesize");
  }
  const bool is_standard = name == "zstd" || name == "gzip" || name == "blosc" || name == "crc32c";
  return Extension{version == 2 || is_standard ? name : "numcodecs." + name, *std::move(options)};
}

struct Pipeline {
  std::vector<Extension> filters;  // On elements.
  bool big_endian = false;
  std::vector<Extension> compressors;  // On bytes.
};

absl::StatusOr<Pipeline> ReadPipeline(const Json& listed, const DataType& dtype, size_t rank,
                                      int version) {
  const Json codecs = listed.is_null()    ? Json::array({"zstd"})
                      : listed.is_array() ? listed
                                          : Json::array({listed});
  Pipeline pipeline;
  for (const Json& entry : codecs) {
    if (const Extension codec = Extension::From(entry); codec.is_serializer())
      pipeline.big_endian = Member(codec.options, "endian") == "big";
  }
  DataType input = dtype;
  for (const Json& entry : codecs) {
    IXFORM_ASSIGN_OR_RETURN(Extension codec,
                            Complete(Extension::From(entry), input, version, pipeline.big_endian));
    if (codec.is_serializer()) continue;
    if (codec.name == "sharding_indexed")
      return InvalidArgument("give shards as a shape, not as a codec");
    if (codec.is_array_filter() && !pipeline.compressors.empty()) {
      return InvalidArgument("the codec \"", codec.name, "\" must come before \"",
                             pipeline.compressors[0].name, "\"");
    }
    if (codec.name == "transpose") {
      IXFORM_ASSIGN_OR_RETURN(const RankVector<int> order,
                              ParseOrder(Member(codec.options, "order"), rank));
      codec.options = {{"order", absl::MakeConstSpan(order)}};
    }
    input = DataType::Parse(ToText(Member(codec.options, "astype"))).value_or(input);
    (codec.is_array_filter() ? pipeline.filters : pipeline.compressors).push_back(std::move(codec));
  }
  return pipeline;
}

const char* StringCodec(const DataType& dtype) {
  return dtype.kind() == Kind::kString ? "vlen-utf8" : "vlen-bytes";
}

absl::Status AddV2(const Pipeline& pipeline, const DataType& dtype, const Json& grid, Json& array) {
  if (grid["name"] != "regular") return InvalidArgument("a rectilinear grid needs Zarr v3");
  array.update({{"chunks", grid["configuration"]["chunk_shape"]},
                {"dtype", ZarrTypeToJson(dtype, 2, pipeline.big_endian)},
                {"order", "C"},
                {"dimension_separator", "."},
                {"compressor", nullptr},
                {"filters", nullptr}});
  if (dtype.is_variable_length()) array["filters"].push_back({{"id", StringCodec(dtype)}});
  for (const auto* stages : {&pipeline.filters, &pipeline.compressors}) {
    for (const Extension& codec : *stages) {
      if (codec.name == "transpose") {
        const auto order = codec.options["order"].get<std::vector<int>>();
        if (&codec != pipeline.filters.data() || !std::ranges::is_sorted(order, std::greater())) {
          return InvalidArgument(
              "Zarr v2 has only one transpose: the reversal, before any other codec");
        }
        array["order"] = "F";
        continue;
      }
      Json entry = codec.options;
      entry["id"] = codec.name;
      const bool is_last = !pipeline.compressors.empty() && &codec == &pipeline.compressors.back();
      (is_last ? array["compressor"] : array["filters"].emplace_back()) = std::move(entry);
    }
  }
  return absl::OkStatus();
}

Json V3Codecs(const Pipeline& pipeline, const DataType& dtype) {
  Json codecs = Json::array();
  for (const Extension& codec : pipeline.filters) codecs.push_back(codec.ToJson());
  codecs.push_back(
      dtype.is_variable_length()
          ? Extension{StringCodec(dtype), Json::object()}.ToJson()
          : Extension{"bytes", {{"endian", pipeline.big_endian ? "big" : "little"}}}.ToJson());
  for (const Extension& codec : pipeline.compressors)
    codecs.push_back(codec.name == "crc32c" ? Json{{"name", "crc32c"}} : codec.ToJson());
  return codecs;
}

}  // namespace

absl::StatusOr<ZarrDocuments> ComposeZarrDocuments(IndexSpan shape, const DataType& dtype,
                                                   const CreateOptions& options) {
  const int version = options.zarr_format;
  if (version != 2 && version != 3)
    return InvalidArgument("the Zarr format is ", version, ", not 2 or 3");
  if (!options.attributes.is_null() && !options.attributes.is_object())
    return InvalidArgument("the attributes are not an object");
  if (shape.size() > kMaxRank)
    return InvalidArgument("rank ", shape.size(), " is past the limit of ", kMaxRank);
  IXFORM_RETURN_IF_ERROR(IndexDomain::FromShape(shape, options.labels).status());
  IXFORM_ASSIGN_OR_RETURN(const Pipeline pipeline,
                          ReadPipeline(options.codecs, dtype, shape.size(), version));
  IXFORM_ASSIGN_OR_RETURN(const std::string fill, ParseFillValue(options.fill_value, dtype));
  const bool sharded = !options.shards.empty();
  if (sharded && (version == 2 || options.chunks.empty()))
    return InvalidArgument("shards need Zarr v3, and a chunk shape");
  IXFORM_ASSIGN_OR_RETURN(
      const ChunkGrid chunks,
      ToGrid(options.chunks.empty() ? DefaultChunks(shape, dtype.item_size()) : options.chunks,
             shape.size(), "chunks"));
  Json grid = GridToJson(chunks);

  ZarrDocuments documents{version,
                          {{"zarr_format", version},
                           {"shape", shape},
                           {"fill_value", FillValueToJson(fill, dtype, version)}}};
  const Json attributes = options.attributes.is_null() ? Json::object() : options.attributes;
  const auto unlabelled = static_cast<size_t>(std::ranges::count(options.labels, ""));
  if (version == 2) {
    IXFORM_RETURN_IF_ERROR(AddV2(pipeline, dtype, grid, documents.array));
    documents.attributes = attributes;
    if (unlabelled < options.labels.size())
      documents.attributes["_ARRAY_DIMENSIONS"] = options.labels;
    return documents;
  }
  Json codecs = V3Codecs(pipeline, dtype);
  if (sharded) {
    if (grid["name"] != "regular")
      return InvalidArgument("the chunks inside shards must be regular");
    const Json index_codecs = V3Codecs({.compressors = {{"crc32c"}}}, DataType::Of<uint64_t>());
    codecs = Json::array({Extension{"sharding_indexed",
                                    {{"chunk_shape", grid["configuration"]["chunk_shape"]},
                                     {"codecs", codecs},
                                     {"index_codecs", index_codecs},
                                     {"index_location", "end"}}}
                              .ToJson()});
    IXFORM_ASSIGN_OR_RETURN(const ChunkGrid shards, ToGrid(options.shards, shape.size(), "shards"));
    grid = GridToJson(shards);
  }
  documents.array.update(
      {{"node_type", "array"},
       {"data_type", ZarrTypeToJson(dtype, 3, false)},
       {"chunk_grid", grid},
       {"chunk_key_encoding", Extension{"default", {{"separator", "/"}}}.ToJson()},
       {"codecs", codecs},
       {"attributes", attributes}});
  for (size_t d = 0; d < shape.size() && unlabelled < options.labels.size(); ++d) {
    documents.array["dimension_names"].push_back(
        options.labels[d].empty() ? Json() : Json(options.labels[d]));
  }
  return documents;
}

}  // namespace ixform::internal
