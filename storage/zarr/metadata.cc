// Reads metadata. It forgives any spelling that leaves the values certain, and refuses the rest by
// name.

#include "ixform/storage/zarr/metadata.h"

#include <algorithm>
#include <numeric>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ixform/storage/codec/builtin.h"
#include "ixform/storage/codec/value_filter.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/element/records.h"
#include "ixform/storage/zarr/elements.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

absl::StatusOr<Index> ParseSize(const Json& value, std::string_view field) {
  const Wide size = ToInteger(value).value_or(-1);
  if (size < 0 || !IsFinite(size) || value.is_boolean()) {
    return InvalidArgument("\"", field, "\" holds ", Brief(value),
                           ", which is not a size from 0 to ", kMaxFiniteIndex);
  }
  return static_cast<Index>(size);
}

absl::Status ParseRegularGrid(const Json& list, std::string_view field, ZarrMetadata& out) {
  IXFORM_ASSIGN_OR_RETURN(RankVector<Index> sizes, ParseSizes(list, field));
  if (sizes.size() != out.shape.size())
    return InvalidArgument("\"", field, "\" is ", Tuple(sizes), ", but the shape is ",
                           Tuple(out.shape));
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (sizes[d] != 0 || out.shape[d] != 0) continue;
    sizes[d] = 1;
    out.notes.push_back(absl::StrCat("the chunk size 0 of empty dimension ", d, " is taken as 1"));
  }
  IXFORM_ASSIGN_OR_RETURN(out.grid, At(ChunkGrid::Regular(sizes), field));
  return absl::OkStatus();
}

absl::StatusOr<GridAxis> ParseRectilinearAxis(const Json& sizes, Index length) {
  if (!sizes.is_array()) {
    IXFORM_ASSIGN_OR_RETURN(const Index size, ParseSize(sizes, "chunk_shapes"));
    return GridAxis::Regular(size);
  }
  std::vector<GridAxis::Run> runs;
  for (const Json& entry : sizes) {
    IXFORM_ASSIGN_OR_RETURN(
        const auto run,
        ParseSizes(entry.is_array() ? entry : Json::array({entry, 1}), "chunk_shapes"));
    if (run.size() != 2) return InvalidArgument(Brief(entry), " is not a size and a count");
    runs.push_back({run[0], run[1]});
  }
  IXFORM_ASSIGN_OR_RETURN(GridAxis axis, GridAxis::Rectilinear(runs));
  if (axis.extent().size() < length)
    return InvalidArgument("the chunk sizes add up to ", axis.extent().size(), ", less than ",
                           length);
  return axis;
}

absl::Status ParseGrid(const Json& entry, ZarrMetadata& out) {
  const auto [name, options] = Extension::From(entry);
  if (name == "regular")
    return ParseRegularGrid(Member(options, "chunk_shape"), "chunk_shape", out);
  if (name != "rectilinear" || Member(options, "kind") != "inline")
    return Unsupported("the chunk grid ", Brief(entry), " is not supported");
  const Json& lists = Member(options, "chunk_shapes");
  if (!lists.is_array() || lists.size() != out.shape.size())
    return InvalidArgument("\"chunk_shapes\" must have an entry for each dimension");
  RankVector<GridAxis> axes;
  for (size_t d = 0; d < lists.size(); ++d) {
    IXFORM_ASSIGN_OR_RETURN(GridAxis axis,
                            At(ParseRectilinearAxis(lists[d], out.shape[d]), "dimension ", d));
    axes.push_back(std::move(axis));
  }
  out.grid = ChunkGrid(std::move(axes));
  return absl::OkStatus();
}

absl::Status ParseSeparator(const Json& value, char fallback, ZarrMetadata& out) {
  if (!value.is_null() && value != "/" && value != ".") {
    return InvalidArgument("the separator of chunk keys is ", Brief(value), R"(, not "/" or ".")");
  }
  out.separator = value.is_null() ? fallback : ToText(value)[0];
  return absl::OkStatus();
}

// Names that cannot be labels are left out, since they change no value.
void TakeLabels(const Json& names, ZarrMetadata& out) {
  if (names.is_null() || !out.labels.empty()) return;
  for (const Json& name : names) out.labels.push_back(ToText(name));
  if (!names.is_object() && IndexDomain::FromShape(out.shape, out.labels).ok()) return;
  out.labels.clear();
  out.notes.push_back(
      absl::StrCat("the dimension names ", Brief(names),
                   " are not one distinct name for each dimension, so they are not labels"));
}

// zarr-python ignores the ">" of a filter's type in v3, and new arrays have none. But format
// version 1 stored such numbers big-endian. Its metadata lacks a field that zarr-python always
// writes.
void KeepByteOrderOfVersion1(const Json& array, Json& codecs) {
  if (array.contains("storage_transformers") || !codecs.is_structured()) return;
  for (Json& child : codecs) KeepByteOrderOfVersion1(array, child);
  if (ToText(Member(codecs, "dtype")).starts_with('>') ||
      ToText(Member(codecs, "astype")).starts_with('>')) {
    codecs[kTypesSetByteOrder] = true;
  }
}

absl::Status ParseV3(const Json& array, ZarrMetadata& out) {
  constexpr std::string_view kKnown[] = {
      "zarr_format",         "node_type",  "shape",  "data_type",  "chunk_grid",
      "chunk_key_encoding",  "fill_value", "codecs", "attributes", "dimension_names",
      "storage_transformers"};
  for (const auto& [key, value] : array.items()) {
    if (absl::c_linear_search(kKnown, key) || key == kRecordLayoutKey) continue;
    if (!value.empty() && !key.starts_with("_nczarr") &&
        ToInteger(Member(value, "must_understand")) != 0) {
      return Unsupported("the field \"", key, "\" must be understood, but is not supported");
    }
    out.notes.push_back(absl::StrCat("the field \"", key, "\" is ignored"));
  }
  for (const Json& transformer : Member(array, "storage_transformers")) {
    return Unsupported("the storage transformer ", Brief(transformer), " is not supported");
  }
  IXFORM_ASSIGN_OR_RETURN(out.dtype, ParseZarrType(Member(array, "data_type")));
  IXFORM_RETURN_IF_ERROR(ParseGrid(Member(array, "chunk_grid"), out));
  const Json& encoding = Member(array, "chunk_key_encoding");
  const Extension keys = Extension::From(encoding);
  if (keys.name != "default" && keys.name != "v2")
    return Unsupported("the chunk key encoding ", Brief(encoding), " is not supported");
  out.keys_start_with_c = keys.name == "default";
  IXFORM_RETURN_IF_ERROR(ParseSeparator(Unboxed(Member(keys.options, "separator")),
                                        out.keys_start_with_c ? '/' : '.', out));
  out.codecs = Listed(Member(array, "codecs"));
  KeepByteOrderOfVersion1(array, out.codecs);
  out.attributes = Member(array, "attributes");
  TakeLabels(Member(array, "dimension_names"), out);
  return absl::OkStatus();
}

// Restates the order, byte order, filters and compressor as v3 codecs.
absl::Status ParseV2(const Json& array, ZarrMetadata& out) {
  for (const char* field : {"dtype", "chunks"}) {
    if (!array.contains(field)) return InvalidArgument("\"", field, "\" is missing");
  }
  IXFORM_RETURN_IF_ERROR(ParseRegularGrid(array["chunks"], "chunks", out));
  IXFORM_RETURN_IF_ERROR(ParseSeparator(Member(array, "dimension_separator"), '.', out));
  out.separator_is_declared =
      !Member(array, "dimension_separator").is_null() || out.shape.size() < 2;
  out.codecs = Json::array();
  const Json& order = Member(array, "order");
  const std::string letter = absl::AsciiStrToUpper(ToText(order));
  if (letter == "F") out.codecs.push_back(Extension{"transpose", {{"order", "F"}}}.ToJson());
  if (letter != "F" && letter != "C" && !order.is_null())
    return InvalidArgument("\"order\" is ", Brief(order), R"(, not "C" or "F")");
  const Json& filters = Member(array, "filters");
  Json stages = filters.is_array() ? filters
                : filters.empty()  ? Json::array()
                                   : Json::array({filters});
  if (!Member(array, "compressor").empty()) stages.push_back(array["compressor"]);
  const std::string type = ToText(array["dtype"]);
  if (type == "|O" || type == "O") {
    const std::string first = stages.empty() ? "" : Extension::From(stages[0]).name;
    if (first != "vlen-utf8" && first != "vlen-bytes")
      return Unsupported("objects stored with the codec \"", first, "\" are not supported");
    IXFORM_ASSIGN_OR_RETURN(out.dtype, DataType::Parse(first == "vlen-utf8" ? "string" : "bytes"));
  } else {
    IXFORM_ASSIGN_OR_RETURN(out.dtype, ParseZarrType(array["dtype"]));
    out.codecs.push_back(
        Extension{"bytes", {{"endian", type.starts_with('>') ? "big" : "little"}}}.ToJson());
    if (const std::string usual = TypeString(out.dtype, type.starts_with('>'));
        !type.empty() && type != usual) {
      out.notes.push_back(absl::StrCat("the type \"", type, "\" is taken as \"", usual, "\""));
    }
  }
  for (const Json& stage : stages) out.codecs.push_back(Extension::From(stage).ToJson());
  TakeLabels(Member(out.attributes, "_ARRAY_DIMENSIONS"), out);
  // netCDF-C names each dimension by its path.
  Json names = Member(Member(array, "_nczarr_array"), "dimrefs");
  if (names.is_null())
    names = Member(Member(out.attributes, "_nczarr_array"), "dimension_references");
  for (Json& name : names) name = ToText(name).substr(ToText(name).rfind('/') + 1);
  TakeLabels(names, out);
  return absl::OkStatus();
}

void NoteQuotedNumbers(const Json& codecs, ZarrMetadata& out) {
  for (const Json& entry : codecs) {
    const Extension codec = Extension::From(entry);
    for (const auto& [key, value] : codec.options.items()) {
      if (value.is_string() && ToReal(value))
        out.notes.push_back(absl::StrCat("\"", key, "\" of ", codec.name, " is in quotes"));
    }
  }
}

// Some writers put a list of one for a single value, and others a single value for a list of one.
Json WithUsualBoxing(Json array, ZarrMetadata& out) {
  for (const char* key : {"zarr_format", "dtype", "data_type", "order", "compressor",
                          "dimension_separator", "chunk_grid", "chunk_key_encoding"}) {
    if (const Json& value = Member(array, key); &Unboxed(value) != &value) {
      array[key] = Json(Unboxed(value));
      out.notes.push_back(absl::StrCat("\"", key, "\" is a list of one, taken as its value"));
    }
  }
  for (const char* key : {"shape", "chunks"}) {
    if (Member(array, key).is_number())
      out.notes.push_back(absl::StrCat("\"", key, "\" is one value, taken as a list of one"));
  }
  return array;
}

// The byte order of the innermost elements, if a codec gives one.
std::optional<bool> IsBigEndian(const Json& codecs) {
  for (const Json& entry : codecs) {
    const Extension codec = Extension::From(entry);
    if (codec.name == "sharding_indexed")
      return IsBigEndian(Listed(Member(codec.options, "codecs")));
    if (codec.is_serializer())
      return absl::EqualsIgnoreCase(ToText(Unboxed(Member(codec.options, "endian"))), "big");
  }
  return std::nullopt;
}

// Records are given as they are stored, or as they were created if that was otherwise.
void ChooseRecordLayout(const Json& array, ZarrMetadata& out) {
  const DataType declared = out.dtype;
  const std::optional<bool> big_endian = IsBigEndian(out.codecs);
  if (declared.fields().empty() || !big_endian) return;
  if (out.version == 3) out.dtype = Packed(declared, big_endian);
  if (const Json& layout = Member(array, kRecordLayoutKey); !layout.is_null()) {
    const DataType created = RecordFromJson(layout).value_or(DataType());
    if (ZarrTypeToJson(created, out.version, false) ==
        ZarrTypeToJson(declared, out.version, false)) {
      out.dtype = created;
    } else {
      out.notes.push_back(
          absl::StrCat("\"", kRecordLayoutKey, "\" has other fields, and is ignored"));
    }
  }
  const DataType fill_layout = out.version == 3 ? Packed(out.dtype, false) : Packed(out.dtype);
  out.fill = RecordMover(fill_layout, out.dtype).Move(out.fill);
}

}  // namespace

Extension Extension::From(const Json& entry) {
  if (entry.is_string()) return {ToText(entry), Json::object()};
  if (entry.contains("id")) {
    Json options = entry;
    options.erase("id");
    const Json& id = Unboxed(entry["id"]);
    return {id.is_string() ? ToText(id) : Brief(id), std::move(options)};
  }
  const Json& options = Member(entry, "configuration");
  return {ToText(Unboxed(Member(entry, "name"))), options.is_object() ? options : Json::object()};
}

std::string_view Extension::plain_name() const { return absl::StripPrefix(name, "numcodecs."); }

Json Listed(const Json& value) {
  return value.is_array() || value.is_null() ? value : Json::array({value});
}

absl::StatusOr<RankVector<Index>> ParseSizes(const Json& list, std::string_view field) {
  if (list.is_number()) return ParseSizes(Listed(list), field);
  if (!list.is_array())
    return InvalidArgument("\"", field, "\" is ",
                           list.is_null() ? "missing" : Brief(list) + ", not a list");
  if (list.size() > kMaxRank)
    return InvalidArgument("\"", field, "\" has rank ", list.size(), ", past the limit of ",
                           kMaxRank);
  RankVector<Index> sizes;
  for (const Json& entry : list) {
    IXFORM_ASSIGN_OR_RETURN(sizes.emplace_back(), ParseSize(entry, field));
  }
  return sizes;
}

absl::StatusOr<RankVector<int>> ParseOrder(const Json& order, size_t rank) {
  RankVector<int> identity(rank);
  absl::c_iota(identity, 0);
  if (order == "C") return identity;
  if (order == "F") return RankVector<int>(identity.rbegin(), identity.rend());
  RankVector<int> parsed;
  for (const Json& entry : order)
    parsed.push_back(
        static_cast<int>(std::clamp<Wide>(ToInteger(entry).value_or(-1), -1, kMaxRank + 1)));
  if ((order.is_array() || order.is_number()) && absl::c_is_permutation(parsed, identity))
    return parsed;
  return InvalidArgument("the transpose order ", Brief(order), " is not a permutation of ", rank,
                         " dimensions");
}

absl::StatusOr<ZarrMetadata> ParseZarrMetadata(const ZarrDocuments& documents) {
  ZarrMetadata out{.version = documents.version};
  const Json array = WithUsualBoxing(documents.array, out);
  if (const Json& version = Member(array, "zarr_format"); ToInteger(version) != documents.version) {
    return InvalidArgument("\"zarr_format\" is ", version.is_null() ? "missing" : Brief(version),
                           ", but must be ", documents.version);
  }
  out.attributes = documents.attributes;
  IXFORM_ASSIGN_OR_RETURN(out.shape, ParseSizes(Member(array, "shape"), "shape"));
  IXFORM_RETURN_IF_ERROR(documents.version == 3 ? ParseV3(array, out) : ParseV2(array, out));
  NoteQuotedNumbers(out.codecs, out);
  if (!out.attributes.is_object()) out.attributes = Json::object();
  const Json& fill = Member(array, "fill_value");
  IXFORM_ASSIGN_OR_RETURN(out.fill, ParseFillValue(fill, out.dtype));
  ChooseRecordLayout(array, out);
  if (fill.is_null() && IsTime(out.dtype)) {
    IXFORM_ASSIGN_OR_RETURN(out.fill, ParseFillValue("NaT", out.dtype));
    out.notes.emplace_back("there is no fill value, so absent chunks read as NaT");
  } else if (fill.is_null()) {
    out.notes.emplace_back("there is no fill value, so absent chunks read as zeros");
  } else if (out.fill_value = FillValueToJson(out.fill, out.dtype, 3);
             !fill.is_object() && fill.type() != out.fill_value.type() && fill != out.fill_value) {
    out.notes.push_back(
        absl::StrCat("the fill value ", Brief(fill), " is taken as ", Brief(out.fill_value)));
  }
  return out;
}

Json GridToJson(const ChunkGrid& grid) {
  Json sizes = Json::array();
  bool regular = true;
  for (int d = 0; d < grid.rank(); ++d) {
    regular &= grid[d].regular_size() != 0;
    sizes.push_back(grid[d].regular_size() != 0 ? Json(grid[d].regular_size()) : Json::array());
    for (const auto [size, count] : grid[d].runs())
      sizes.back().push_back(count == 1 ? Json(size) : Json::array({size, count}));
  }
  return regular ? Extension{"regular", {{"chunk_shape", sizes}}}.ToJson()
                 : Extension{"rectilinear", {{"kind", "inline"}, {"chunk_shapes", sizes}}}.ToJson();
}

std::string ZarrMetadata::ChunkKey(IndexSpan chunk, char separator) const {
  std::string key = keys_start_with_c ? "c" : chunk.empty() ? "0" : "";
  for (const Index index : chunk) {
    if (!key.empty()) key += separator;
    absl::StrAppend(&key, index);
  }
  return key;
}

}  // namespace ixform::internal
