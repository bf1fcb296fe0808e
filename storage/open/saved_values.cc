#include "ixform/storage/open/saved_values.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "absl/strings/escaping.h"
#include "ixform/storage/open/packed_indices.h"
#include "ixform/transform/internal/status.h"
#include "ixform/transform/json.h"

namespace ixform::internal {
namespace {

// Larger arrays are saved as base64, which nobody would read in any case.
constexpr Index kMostListedValues = 4096;

Json SpellGrid(const ChunkGrid& grid) {
  Json axes = Json::array();
  for (int d = 0; d < grid.rank(); ++d) {
    Json& axis = axes.emplace_back(grid[d].regular_size());
    if (grid[d].regular_size() != 0) continue;
    axis = Json::array();
    for (const auto [size, count] : grid[d].runs()) axis.push_back(Json::array({size, count}));
  }
  return axes;
}

absl::StatusOr<GridAxis> ReadGridAxis(const Json& spelt) {
  if (!spelt.is_array()) {
    IXFORM_ASSIGN_OR_RETURN(const Index size, ReadIndex(spelt));
    return GridAxis::Regular(size);
  }
  std::vector<GridAxis::Run> runs;
  for (const Json& entry : spelt) {
    IXFORM_ASSIGN_OR_RETURN(const std::vector<Index> pair, ReadIndices(entry));
    if (pair.size() != 2) return InvalidArgument(Brief(entry), " is not a size and a count");
    runs.push_back({pair[0], pair[1]});
  }
  return GridAxis::Rectilinear(runs);
}

absl::StatusOr<ChunkGrid> ReadGrid(const Json& spelt, IndexSpan shape) {
  if (!spelt.is_array() || spelt.size() != shape.size())
    return InvalidArgument("the grid ", Brief(spelt), " does not fit the shape ", Tuple(shape));
  RankVector<GridAxis> axes;
  for (const Json& entry : spelt) {
    IXFORM_ASSIGN_OR_RETURN(GridAxis axis, ReadGridAxis(entry));
    if (axis.extent().exclusive_max() < shape[axes.size()])
      return InvalidArgument("the grid ", Brief(spelt), " does not cover ", Tuple(shape));
    axes.push_back(std::move(axis));
  }
  return ChunkGrid(std::move(axes)).Clip(shape);
}

Json SpellRuns(const PackedIndices& packed) {
  Json spelt = {{"shape", packed.shape}, {packed.step ? "runs" : "values", packed.numbers}};
  if (packed.step) spelt["step"] = *packed.step;
  if (packed.overlap) {
    spelt["overlap"] = {{"strides", packed.overlap->strides},
                        {"start", packed.overlap->start},
                        {"count", packed.overlap->count}};
  }
  return spelt;
}

absl::StatusOr<IndexArray> ReadRuns(const Json& spelt) {
  PackedIndices packed;
  IXFORM_ASSIGN_OR_RETURN(packed.shape, ReadIndices(spelt.at("shape")));
  if (spelt.contains("step")) {
    IXFORM_ASSIGN_OR_RETURN(packed.step, ReadIndex(spelt["step"]));
  }
  IXFORM_ASSIGN_OR_RETURN(packed.numbers, ReadIndices(spelt.at(packed.step ? "runs" : "values")));
  if (const Json& given = Member(spelt, "overlap"); !given.is_null()) {
    PackedIndices::Overlap overlap;
    IXFORM_ASSIGN_OR_RETURN(overlap.strides, ReadIndices(given.at("strides")));
    IXFORM_ASSIGN_OR_RETURN(overlap.start, ReadIndex(given.at("start")));
    IXFORM_ASSIGN_OR_RETURN(overlap.count, ReadIndex(given.at("count")));
    packed.overlap = std::move(overlap);
  }
  return UnpackIndices(packed);
}

// Calls visit(T()) if JSON's numbers can hold the type.
template <typename... Types>
bool VisitAmong(const DataType& dtype, auto&& visit) {
  return ((dtype == DataType::Of<Types>() && (visit(Types()), true)) || ...);
}
bool VisitListedType(const DataType& dtype, auto&& visit) {
  return VisitAmong<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, float,
                    double>(dtype, visit);
}

template <typename T>
bool ReadNumber(const Json& spelt, T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    value = spelt.get<T>();
    return true;
  } else {
    const Wide whole = ToInteger(spelt).value_or(0);
    value = static_cast<T>(whole);
    return spelt.is_number_integer() && value == whole;
  }
}

absl::Status ReadValues(const Json& values, const Array& array) {
  if (array.dtype().is_variable_length()) {
    auto* next = reinterpret_cast<std::string_view*>(array.data());
    for (const Json& value : values) *next++ = array.strings()->Keep(value.get<std::string>());
    return absl::OkStatus();
  }
  bool fits = true;
  const bool is_listed = VisitListedType(array.dtype(), [&]<typename T>(T) {
    auto* next = reinterpret_cast<T*>(array.data());
    for (const Json& value : values) fits &= ReadNumber(value, *next++);
  });
  if (is_listed && fits) return absl::OkStatus();
  return InvalidArgument("the values ", Brief(values), " are not ", array.dtype().name());
}

bool IsStrictText(const Json& text) {
  const auto& bytes = text.get_ref<const std::string&>();
  if (std::ranges::all_of(bytes, [](unsigned char c) { return c < 0x80; })) return true;
  using Handler = Json::error_handler_t;
  return text.dump(-1, ' ', false, Handler::ignore) == text.dump(-1, ' ', false, Handler::replace);
}

bool IsMarker(const Json& value) {
  return value.is_object() && value.size() == 1 &&
         (value.contains("$number") || value.contains("$bytes") || value.contains("$object"));
}

void EscapeLeaves(Json& value) {
  if (value.is_structured()) {
    for (Json& child : value) EscapeLeaves(child);
    if (IsMarker(value)) value = Json{{"$object", Json(value)}};
  } else if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    value = {{"$number", DumpJson(value)}};
  } else if (value.is_string() && !IsStrictText(value)) {
    value = {{"$bytes", absl::Base64Escape(value.get<std::string>())}};
  }
}

void UnescapeLeaves(Json& value) {
  if (!value.is_structured()) return;
  if (IsMarker(value) && value.contains("$object")) {
    value = Json(value["$object"]);
    if (!value.is_structured()) return;
  } else if (IsMarker(value)) {
    const std::string text = ToText(*value.begin());
    std::string bytes;
    if (value.contains("$bytes") && absl::Base64Unescape(text, &bytes)) value = bytes;
    if (value.contains("$number")) value = ToReal(text).value_or(NAN);
    return;
  }
  for (Json& child : value) UnescapeLeaves(child);
}

}  // namespace

Json SpellAttributes(const Attributes& attributes) {
  Json list = Json::array();
  for (const Attribute& attribute : attributes) {
    Json entry = {{"name", attribute.name}, {"value", attribute.value}};
    if (attribute.dtype) entry["dtype"] = attribute.dtype->name();
    if (attribute.stored) entry["stored"] = *attribute.stored;
    if (attribute.is_bookkeeping) entry["bookkeeping"] = true;
    list.push_back(std::move(entry));
  }
  return list;
}

absl::StatusOr<Attributes> ReadAttributes(const Json& spelt) {
  std::vector<Attribute> list;
  std::set<std::string> names;
  for (const Json& entry : spelt) {
    Attribute attribute{.name = entry.at("name"),
                        .value = entry.at("value"),
                        .is_bookkeeping = entry.value("bookkeeping", false)};
    if (entry.contains("dtype")) {
      IXFORM_ASSIGN_OR_RETURN(attribute.dtype, DataType::Parse(ToText(entry["dtype"])));
    }
    if (entry.contains("stored")) attribute.stored.emplace(entry["stored"]);
    if (!names.insert(attribute.name).second)
      return InvalidArgument("the attribute ", attribute.name, " is given twice");
    list.push_back(std::move(attribute));
  }
  return Attributes::Of(std::move(list));
}

Json SpellDescription(const SourceInfo& info) {
  Json spelt = {
      {"shape", info.domain.shape()}, {"dtype", info.dtype.full_name()}, {"format", info.format}};
  std::vector<std::string> labels;
  for (const Dimension& dimension : info.domain.dimensions()) labels.push_back(dimension.label);
  if (!std::ranges::all_of(labels, &std::string::empty)) spelt["labels"] = labels;
  for (const auto& [name, is_unlimited] : info.dimensions)
    spelt["dimensions"].push_back({{"name", name}, {"unlimited", is_unlimited}});
  if (info.layout) spelt["chunks"] = SpellGrid(info.layout->chunks);
  if (info.layout && info.layout->shards) spelt["shards"] = SpellGrid(*info.layout->shards);
  if (info.is_contiguous) spelt["contiguous"] = true;
  if (info.is_raw) spelt["raw"] = true;
  if (info.mixed_packing) spelt["mixed_packing"] = true;
  if (!info.fill_value.is_null()) spelt["fill_value"] = info.fill_value;
  if (!info.codecs.empty()) spelt["codecs"] = info.codecs;
  if (info.attributes.size() > 0) spelt["attributes"] = SpellAttributes(info.attributes);
  if (!info.read_only_reason.empty()) spelt["read_only"] = info.read_only_reason;
  return spelt;
}

absl::StatusOr<SourceInfo> ReadDescription(const Json& spelt) {
  SourceInfo info;
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Index> shape, ReadIndices(spelt.at("shape")));
  IXFORM_ASSIGN_OR_RETURN(
      info.domain,
      IndexDomain::FromShape(shape, spelt.value("labels", std::vector<std::string>(shape.size()))));
  IXFORM_ASSIGN_OR_RETURN(info.dtype, DataType::Parse(ToText(spelt.at("dtype"))));
  for (const Json& entry : Member(spelt, "dimensions"))
    info.dimensions.push_back({entry.at("name"), entry.value("unlimited", false)});
  if (!info.dimensions.empty() && info.dimensions.size() != shape.size())
    return InvalidArgument("the dimensions do not fit the shape ", Tuple(shape));
  if (spelt.contains("chunks")) {
    ChunkLayout layout;
    IXFORM_ASSIGN_OR_RETURN(layout.chunks, ReadGrid(spelt["chunks"], shape));
    if (spelt.contains("shards")) {
      IXFORM_ASSIGN_OR_RETURN(layout.shards, ReadGrid(spelt["shards"], shape));
    }
    info.layout = std::move(layout);
  }
  info.format = spelt.value("format", "");
  info.is_contiguous = spelt.value("contiguous", false);
  info.is_raw = spelt.value("raw", false);
  info.mixed_packing = spelt.value("mixed_packing", false);
  info.fill_value = Member(spelt, "fill_value");
  for (const Json& codec : Member(spelt, "codecs")) {
    if (!Member(codec, "name").is_string()) return InvalidArgument("a codec has no name");
    info.codecs.push_back(codec);
  }
  IXFORM_ASSIGN_OR_RETURN(info.attributes, ReadAttributes(Member(spelt, "attributes")));
  info.read_only_reason = spelt.value("read_only", "");
  return info;
}

absl::StatusOr<Json> SpellTransform(const IndexTransform& transform) {
  RankVector<OutputMap> plain = transform.maps();
  std::vector<std::pair<size_t, Json>> runs;
  for (size_t out = 0; out < plain.size(); ++out) {
    if (!plain[out].is_array()) continue;
    IXFORM_ASSIGN_OR_RETURN(const PackedIndices packed, PackIndices(plain[out].array()));
    if (!packed.step && !packed.overlap) continue;
    runs.emplace_back(out, Json{{"offset", plain[out].offset()},
                                {"stride", plain[out].stride()},
                                {"index_runs", SpellRuns(packed)}});
    plain[out] = OutputMap::Constant(0);
  }
  IXFORM_ASSIGN_OR_RETURN(
      Json spelt, TransformToJson(IndexTransform({}, transform.domain(), std::move(plain))));
  for (auto& [out, map] : runs) spelt["output"][out] = std::move(map);
  return spelt;
}

absl::StatusOr<IndexTransform> ReadTransform(Json spelt) {
  std::vector<std::pair<size_t, OutputMap>> runs;
  for (size_t out = 0; out < Member(spelt, "output").size(); ++out) {
    Json& map = spelt["output"].at(out);
    if (!map.contains("index_runs")) continue;
    IXFORM_ASSIGN_OR_RETURN(IndexArray array, ReadRuns(map["index_runs"]));
    IXFORM_ASSIGN_OR_RETURN(const Index offset, ReadIndex(map.at("offset")));
    IXFORM_ASSIGN_OR_RETURN(const Index stride, ReadIndex(map.at("stride")));
    runs.emplace_back(out, OutputMap::Array(std::move(array), offset, stride));
    map = {{"offset", 0}};
  }
  IXFORM_ASSIGN_OR_RETURN(IndexTransform plain, TransformFromJson(spelt));
  if (runs.empty()) return plain;
  RankVector<OutputMap> maps = plain.maps();
  for (auto& [out, map] : runs) maps.at(out) = std::move(map);
  return IndexTransform::Create(plain.domain(), std::move(maps));
}

absl::StatusOr<Json> SpellArray(const View& view) {
  IXFORM_ASSIGN_OR_RETURN(const Array array, view.Read());
  Json spelt = {{"shape", view.shape()}, {"dtype", view.dtype().full_name()}};
  const Index count = array.num_elements();
  const auto list = [&]<typename T>(T) {
    const auto* first = reinterpret_cast<const T*>(array.data());
    spelt["values"] = std::vector<T>(first, first + count);
  };
  if (view.dtype().is_variable_length()) {
    list(std::string_view());
  } else if (count > kMostListedValues || !VisitListedType(view.dtype(), list)) {
    spelt["bytes"] = absl::Base64Escape(std::string_view(
        reinterpret_cast<const char*>(array.data()), count * view.dtype().item_size()));
  }
  return spelt;
}

absl::StatusOr<View> ReadArray(const Json& spelt) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Index> shape, ReadIndices(spelt.at("shape")));
  IXFORM_RETURN_IF_ERROR(IndexDomain::FromShape(shape).status());
  IXFORM_ASSIGN_OR_RETURN(const DataType dtype, DataType::Parse(ToText(spelt.at("dtype"))));
  const Json& values = Member(spelt, "values");
  std::string bytes;
  // Nothing is allocated that the text does not fill.
  const bool fits = values.is_array()
                        ? std::ssize(values) == SaturatingProduct(shape) &&
                              dtype.item_size() <= Index{sizeof(std::string_view)}
                        : absl::Base64Unescape(ToText(spelt.at("bytes")), &bytes) &&
                              !dtype.is_variable_length() &&
                              std::ssize(bytes) == SaturatingProduct(shape, dtype.item_size());
  if (!fits) return InvalidArgument("the elements do not fit ", dtype.name(), " ", Tuple(shape));
  if (dtype == DataType::Of<bool>()) {
    for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
  }
  IXFORM_ASSIGN_OR_RETURN(const Array array, Array::Allocate(dtype, shape));
  if (values.is_array()) IXFORM_RETURN_IF_ERROR(ReadValues(values, array));
  if (!bytes.empty()) std::memcpy(array.data(), bytes.data(), bytes.size());
  // A write would reach no file.
  return FromArray(ConstArrayRef(array.ref()), std::make_shared<Array>(array));
}

std::string DumpStrictJson(Json value) {
  EscapeLeaves(value);
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

absl::StatusOr<Json> ParseStrictJson(std::string_view text, Index most_bytes) {
  IXFORM_ASSIGN_OR_RETURN(Json parsed, ParseJson(text, most_bytes));
  UnescapeLeaves(parsed);
  return parsed;
}

absl::StatusOr<Index> ReadIndex(const Json& spelt) {
  if (!spelt.is_number_integer() || (spelt.is_number_unsigned() && spelt.get<Index>() < 0))
    return InvalidArgument(Brief(spelt), " is not an integer of 64 bits");
  return spelt.get<Index>();
}

absl::StatusOr<std::vector<Index>> ReadIndices(const Json& spelt) {
  if (!spelt.is_array()) return InvalidArgument(Brief(spelt), " is not a list of integers");
  std::vector<Index> indices;
  for (const Json& entry : spelt) {
    IXFORM_ASSIGN_OR_RETURN(indices.emplace_back(), ReadIndex(entry));
  }
  return indices;
}

}  // namespace ixform::internal
