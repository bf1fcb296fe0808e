// Normalises ndsel messages. This works on JSON alone, because a message may hold values and ranks
// that no IndexTransform can.

#include "ixform/transform/internal/ndsel.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"
#include "ixform/transform/json.h"

namespace ixform {
namespace {

using internal::FitsIndex;
using internal::InvalidArgument;
using internal::Wide;
using nlohmann::json;

// ndsel sets no limit, but "input_rank" alone must not decide how much memory is used.
constexpr Index kMaxMessageRank = 1 << 16;

// Beyond any sum of two int64.
constexpr Wide kInfinity = Wide{1} << 100;

struct Bound {
  Wide value;
  bool implicit = false;

  bool is_infinite() const { return value == kInfinity || value == -kInfinity; }
};

absl::Status BadType(std::string_view field, std::string_view wanted) {
  return InvalidArgument("invalid_json: \"", field, "\" must be ", wanted);
}

absl::Status CheckFields(const json& object, const std::vector<std::string>& known) {
  for (const auto& [name, value] : object.items()) {
    if (std::ranges::find(known, name) == known.end()) {
      return InvalidArgument("unknown_field: \"", name, "\" is not one of ",
                             absl::StrJoin(known, ", "));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Index> ReadInteger(const json& value, std::string_view field) {
  if (!value.is_number_integer() ||
      (value.is_number_unsigned() && !FitsIndex(value.get<uint64_t>()))) {
    return BadType(field, "made of 64-bit integers");
  }
  return value.get<Index>();
}

absl::StatusOr<Bound> ReadBound(const json& value, std::string_view field) {
  const bool implicit = value.is_array() && value.size() == 1;
  const json& inner = implicit ? value[0] : value;
  if (inner == "-inf" || inner == "+inf")
    return Bound{inner == "-inf" ? -kInfinity : kInfinity, implicit};
  IXFORM_ASSIGN_OR_RETURN(const Index finite, ReadInteger(inner, field));
  return Bound{finite, implicit};
}

absl::StatusOr<std::string> ReadLabel(const json& value, std::string_view field) {
  if (!value.is_string()) return BadType(field, "a list of strings");
  return value.get<std::string>();
}

absl::StatusOr<json> WriteBound(Bound bound) {
  if (!bound.is_infinite() && !FitsIndex(bound.value)) {
    return InvalidArgument("invalid_json: a bound overflows 64 bits");
  }
  json value = static_cast<Index>(bound.value);
  if (bound.is_infinite()) value = bound.value < 0 ? "-inf" : "+inf";
  return bound.implicit ? json::array({value}) : value;
}

// Reads lists that have one entry for each dimension, and so must agree on the rank.
class ListReader {
 public:
  explicit ListReader(const json& message) : message_(message) {}

  size_t rank() const { return rank_.value_or(0); }

  absl::Status ExpectRank(size_t rank, std::string_view field) {
    if (rank_.value_or(rank) != rank) {
      return InvalidArgument("rank_mismatch: \"", field, "\" has rank ", rank, ", not ", *rank_);
    }
    rank_ = rank;
    return absl::OkStatus();
  }

  template <typename T>
  absl::StatusOr<std::vector<T>> ReadList(const json& list, std::string_view field,
                                          absl::StatusOr<T> (*read)(const json&,
                                                                    std::string_view)) {
    if (!list.is_array()) return BadType(field, "a list");
    std::vector<T> values;
    for (const json& entry : list) {
      IXFORM_ASSIGN_OR_RETURN(T value, read(entry, field));
      values.push_back(std::move(value));
    }
    IXFORM_RETURN_IF_ERROR(ExpectRank(values.size(), field));
    return values;
  }

  // An optional field that is absent reads as an empty list.
  template <typename T>
  absl::StatusOr<std::vector<T>> Read(const std::string& field,
                                      absl::StatusOr<T> (*read)(const json&, std::string_view),
                                      bool required = false) {
    if (message_.contains(field)) return ReadList(message_[field], field, read);
    if (required) return InvalidArgument("invalid_json: \"", field, "\" is missing");
    return std::vector<T>();
  }

 private:
  const json& message_;
  std::optional<size_t> rank_;
};

json StridedMap(size_t dimension, Index offset = 0, Index stride = 1) {
  return {{"offset", offset}, {"stride", stride}, {"input_dimension", dimension}};
}

json ArrayMap(json values, Index offset = 0, Index stride = 1,
              json bounds = json::array({"-inf", "+inf"})) {
  return {{"offset", offset},
          {"stride", stride},
          {"index_array", std::move(values)},
          {"index_array_bounds", std::move(bounds)}};
}

json EmptyBody() {
  return {{"input_rank", 0},
          {"input_inclusive_min", json::array()},
          {"input_exclusive_max", json::array()},
          {"input_labels", json::array()},
          {"output", json::array()}};
}

absl::Status AddDimension(json& body, Bound lower, Bound upper, std::string label) {
  const size_t d = body["input_labels"].size();
  if (lower.value > upper.value)
    return InvalidArgument("bounds_out_of_order: dimension ", d, " ends before it starts");
  IXFORM_ASSIGN_OR_RETURN(body["input_inclusive_min"][d], WriteBound(lower));
  IXFORM_ASSIGN_OR_RETURN(body["input_exclusive_max"][d], WriteBound(upper));
  body["input_labels"].push_back(std::move(label));
  body["input_rank"] = d + 1;
  return absl::OkStatus();
}

// The domain of a box, or with the prefix "input_" of a transform, and identity maps.
absl::StatusOr<json> NormalizeDomain(const json& message, const std::string& prefix,
                                     Bound default_lower) {
  std::string upper_field;
  for (const char* name : {"exclusive_max", "inclusive_max", "shape"}) {
    if (!message.contains(prefix + name)) continue;
    if (!upper_field.empty()) {
      return InvalidArgument("multiple_upper_bounds: \"", upper_field, "\" and \"", prefix, name,
                             "\"");
    }
    upper_field = prefix + name;
  }
  ListReader lists(message);
  if (message.contains("input_rank")) {
    IXFORM_ASSIGN_OR_RETURN(const Index rank, ReadInteger(message["input_rank"], "input_rank"));
    if (rank < 0 || rank > kMaxMessageRank)
      return BadType("input_rank", absl::StrCat("from 0 to ", kMaxMessageRank));
    IXFORM_RETURN_IF_ERROR(lists.ExpectRank(rank, "input_rank"));
  }
  IXFORM_ASSIGN_OR_RETURN(std::vector<Bound> lowers,
                          lists.Read(prefix + "inclusive_min", ReadBound));
  IXFORM_ASSIGN_OR_RETURN(std::vector<Bound> uppers, lists.Read(upper_field, ReadBound));
  IXFORM_ASSIGN_OR_RETURN(std::vector<std::string> labels,
                          lists.Read(prefix + "labels", ReadLabel));
  lowers.resize(lists.rank(), default_lower);
  uppers.resize(lists.rank(), Bound{kInfinity, true});
  labels.resize(lists.rank());
  json body = EmptyBody();
  for (size_t d = 0; d < lists.rank(); ++d) {
    Bound upper = uppers[d];
    if (!upper.is_infinite() && upper_field.ends_with("inclusive_max")) ++upper.value;
    if (!upper.is_infinite() && upper_field.ends_with("shape")) {
      if (lowers[d].is_infinite()) return BadType(upper_field, "infinite where the lower bound is");
      upper.value += lowers[d].value;
    }
    IXFORM_RETURN_IF_ERROR(AddDimension(body, lowers[d], upper, labels[d]));
    body["output"].push_back(StridedMap(d));
  }
  return body;
}

bool IsNestedWithin(const json& value, int levels) {
  return !value.is_structured() || (levels > 0 && std::ranges::all_of(value, [&](const json& v) {
                                      return IsNestedWithin(v, levels - 1);
                                    }));
}

absl::StatusOr<json> NormalizeMap(const json& map) {
  if (!map.is_object()) return BadType("output", "a list of objects");
  IXFORM_RETURN_IF_ERROR(CheckFields(
      map, {"offset", "stride", "input_dimension", "index_array", "index_array_bounds"}));
  if (map.contains("input_dimension") && map.contains("index_array")) {
    return InvalidArgument(
        R"(output_map_conflict: a map has both "input_dimension" and "index_array")");
  }
  const auto integer = [&](const char* field, Index absent) -> absl::StatusOr<Index> {
    return map.contains(field) ? ReadInteger(map[field], field) : absent;
  };
  IXFORM_ASSIGN_OR_RETURN(const Index offset, integer("offset", 0));
  IXFORM_ASSIGN_OR_RETURN(const Index stride, integer("stride", 1));
  if (map.contains("input_dimension")) {
    IXFORM_ASSIGN_OR_RETURN(const Index dimension, integer("input_dimension", 0));
    if (dimension < 0) return BadType("input_dimension", "0 or more");
    return StridedMap(dimension, offset, stride);
  }
  if (!map.contains("index_array")) return json{{"offset", offset}};
  if (!IsNestedWithin(map["index_array"], 4 * kMaxRank))
    return BadType("index_array", "nested less deeply");
  if (!map.contains("index_array_bounds")) return ArrayMap(map["index_array"], offset, stride);
  const json& bounds = map["index_array_bounds"];
  if (!bounds.is_array() || bounds.size() != 2 || bounds[0].is_array() || bounds[1].is_array()) {
    return BadType("index_array_bounds", "a pair of bounds");
  }
  IXFORM_ASSIGN_OR_RETURN(const Bound lower, ReadBound(bounds[0], "index_array_bounds"));
  IXFORM_ASSIGN_OR_RETURN(const Bound upper, ReadBound(bounds[1], "index_array_bounds"));
  if (lower.value > upper.value + 1)
    return InvalidArgument("bounds_out_of_order: \"index_array_bounds\" end before they start");
  return ArrayMap(map["index_array"], offset, stride, bounds);
}

absl::StatusOr<json> NormalizeTransform(const json& message, Bound default_lower) {
  IXFORM_RETURN_IF_ERROR(
      CheckFields(message, {"kind", "input_rank", "input_inclusive_min", "input_exclusive_max",
                            "input_inclusive_max", "input_shape", "input_labels", "output"}));
  IXFORM_ASSIGN_OR_RETURN(json body, NormalizeDomain(message, "input_", default_lower));
  if (!message.contains("output")) return body;
  if (!message["output"].is_array()) return BadType("output", "a list of objects");
  body["output"].clear();
  for (const json& map : message["output"]) {
    IXFORM_ASSIGN_OR_RETURN(json normal, NormalizeMap(map));
    body["output"].push_back(std::move(normal));
  }
  return body;
}

absl::StatusOr<json> NormalizePoint(const json& message) {
  IXFORM_RETURN_IF_ERROR(CheckFields(message, {"kind", "coords"}));
  IXFORM_ASSIGN_OR_RETURN(const auto point, ListReader(message).Read("coords", ReadInteger, true));
  json body = EmptyBody();
  for (const Index coordinate : point) body["output"].push_back({{"offset", coordinate}});
  return body;
}

absl::StatusOr<json> NormalizePoints(const json& message) {
  IXFORM_RETURN_IF_ERROR(CheckFields(message, {"kind", "coords"}));
  if (!message.contains("coords") || !message["coords"].is_array())
    return BadType("coords", "a list of points");
  ListReader lists(message);
  std::vector<json> columns;
  for (const json& entry : message["coords"]) {
    IXFORM_ASSIGN_OR_RETURN(const auto point, lists.ReadList(entry, "coords", ReadInteger));
    columns.resize(point.size());
    for (size_t d = 0; d < point.size(); ++d) columns[d].push_back(point[d]);
  }
  json body = EmptyBody();
  IXFORM_RETURN_IF_ERROR(AddDimension(body, {0}, {message["coords"].size()}, ""));
  for (json& column : columns) body["output"].push_back(ArrayMap(std::move(column)));
  return body;
}

absl::StatusOr<json> NormalizeSlice(const json& message) {
  IXFORM_RETURN_IF_ERROR(CheckFields(message, {"kind", "start", "stop", "step", "labels"}));
  ListReader lists(message);
  IXFORM_ASSIGN_OR_RETURN(const auto starts, lists.Read("start", ReadInteger, true));
  IXFORM_ASSIGN_OR_RETURN(const auto stops, lists.Read("stop", ReadInteger, true));
  IXFORM_ASSIGN_OR_RETURN(auto steps, lists.Read("step", ReadInteger));
  IXFORM_ASSIGN_OR_RETURN(auto labels, lists.Read("labels", ReadLabel));
  steps.resize(lists.rank(), 1);
  labels.resize(lists.rank());
  json body = EmptyBody();
  for (size_t d = 0; d < lists.rank(); ++d) {
    const Wide step = steps[d];
    if (step == 0) return InvalidArgument("step_zero: the step of dimension ", d, " is zero");
    const Wide distance = Wide{stops[d]} - starts[d];
    if (distance != 0 && (distance < 0) != (step < 0)) {
      return InvalidArgument("bounds_out_of_order: a step of ", steps[d], " never leads from ",
                             starts[d], " to ", stops[d]);
    }
    const Wide origin = starts[d] / step;
    IXFORM_RETURN_IF_ERROR(
        AddDimension(body, {origin}, {origin + internal::CeilDiv(distance, step)}, labels[d]));
    body["output"].push_back(StridedMap(d, static_cast<Index>(starts[d] % step), steps[d]));
  }
  return body;
}

}  // namespace

absl::StatusOr<json> NormalizeNdsel(const json& message) {
  return internal::NoThrow([&]() -> absl::StatusOr<json> {
    if (!message.contains("kind") || !message["kind"].is_string()) {
      return InvalidArgument("invalid_json: a message is an object with a string \"kind\"");
    }
    const auto& kind = message["kind"].get_ref<const std::string&>();
    if (kind == "point") return NormalizePoint(message);
    if (kind == "points") return NormalizePoints(message);
    if (kind == "slice") return NormalizeSlice(message);
    if (kind == "transform") return NormalizeTransform(message, Bound{0});
    if (kind != "box")
      return InvalidArgument("unknown_kind: \"", kind,
                             "\" is not point, box, slice, points or transform");
    IXFORM_RETURN_IF_ERROR(CheckFields(
        message, {"kind", "inclusive_min", "exclusive_max", "inclusive_max", "shape", "labels"}));
    return NormalizeDomain(message, "", Bound{0});
  });
}

absl::StatusOr<json> internal::NormalizeTensorStoreJson(const json& body) {
  bool has_domain = false;
  for (const auto& [name, value] : body.items()) has_domain |= name.starts_with("input_");
  if (!has_domain) {
    return InvalidArgument(
        R"(invalid_json: a transform is an object with "kind", "input_rank", a bound or labels)");
  }
  return NormalizeTransform(body,
                            body.contains("input_shape") ? Bound{0} : Bound{-kInfinity, true});
}

}  // namespace ixform
