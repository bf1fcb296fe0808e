// Converts between transforms and canonical bodies.

#include "ixform/transform/json.h"

#include <vector>

#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/ndsel.h"
#include "ixform/transform/internal/sequence.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace {

using internal::InvalidArgument;
using internal::OutOfRange;
using nlohmann::json;

constexpr Index kMaxSpelledElements = Index{1} << 27;

// `shift` is 1 for an exclusive bound. A number never stands for infinity.
absl::StatusOr<Index> BoundValue(const json& bound, Index shift) {
  const json& value = bound.is_array() ? bound[0] : bound;
  if (value.is_string()) return (value == "-inf" ? -kInfIndex : kInfIndex) + shift;
  if (!internal::IsFinite(internal::Wide{value.get<Index>()} - shift)) {
    return OutOfRange("the bound ", value.get<Index>(), " is outside the index limits of ±",
                      kMaxFiniteIndex);
  }
  return value.get<Index>();
}

absl::StatusOr<IndexDomain> ReadDomain(const json& body) {
  RankVector<Dimension> dimensions;
  for (size_t d = 0; d < body["input_labels"].size(); ++d) {
    const json& lower = body["input_inclusive_min"][d];
    const json& upper = body["input_exclusive_max"][d];
    IXFORM_ASSIGN_OR_RETURN(const Index min, BoundValue(lower, 0));
    IXFORM_ASSIGN_OR_RETURN(const Index max, BoundValue(upper, 1));
    IXFORM_ASSIGN_OR_RETURN(const IndexInterval interval, IndexInterval::HalfOpen(min, max));
    dimensions.push_back(
        {interval, lower.is_array(), upper.is_array(), body["input_labels"][d].get<std::string>()});
  }
  return IndexDomain::Create(std::move(dimensions));
}

absl::Status Flatten(const json& nested, IndexSpan shape, std::vector<Index>& values) {
  if (shape.empty()) {
    if (!nested.is_number_integer() || (nested.is_number_unsigned() && nested.get<Index>() < 0)) {
      return InvalidArgument("invalid_json: \"index_array\" must be made of 64-bit integers");
    }
    values.push_back(nested.get<Index>());
    return absl::OkStatus();
  }
  if (!nested.is_array() || static_cast<Index>(nested.size()) != shape[0]) {
    return InvalidArgument("invalid_json: the lists of \"index_array\" differ in length");
  }
  for (const json& entry : nested) IXFORM_RETURN_IF_ERROR(Flatten(entry, shape.subspan(1), values));
  return absl::OkStatus();
}

absl::StatusOr<OutputMap> ReadMap(const json& map, const IndexDomain& domain) {
  const auto offset = map["offset"].get<Index>();
  if (map.contains("input_dimension")) {
    const auto d = map["input_dimension"].get<Index>();
    if (d >= domain.rank())
      return InvalidArgument("there is no input dimension ", d, " at rank ", domain.rank());
    return OutputMap::Strided(static_cast<int>(d), offset, map["stride"].get<Index>());
  }
  if (!map.contains("index_array")) return OutputMap::Constant(offset);
  RankVector<Index> shape;
  for (const json* level = &map["index_array"]; level->is_array(); level = &level->front()) {
    shape.push_back(static_cast<Index>(level->size()));
    if (level->empty()) break;
  }
  std::vector<Index> values;
  IXFORM_RETURN_IF_ERROR(Flatten(map["index_array"], shape, values));
  // Nested lists cannot spell the axes after an empty one.
  if (values.empty() && static_cast<int>(shape.size()) < domain.rank())
    shape.resize(domain.rank(), 1);
  IXFORM_ASSIGN_OR_RETURN(IndexArray array, IndexArray::From(values, shape));
  const json& bounds = map["index_array_bounds"];
  const auto bound = [&](int i) {
    return bounds[i].is_string() ? (bounds[i] == "-inf" ? -kInfIndex : kInfIndex)
                                 : bounds[i].get<Index>();
  };
  const IndexInterval range = array.FindRange();
  for (const Index extreme : {range.inclusive_min(), range.inclusive_max()}) {
    if (!range.empty() && (extreme < bound(0) || extreme > bound(1))) {
      return OutOfRange("index ", extreme, " is outside \"index_array_bounds\" ", bounds.dump());
    }
  }
  return OutputMap::Array(std::move(array), offset, map["stride"].get<Index>());
}

json Nest(IndexSpan shape, const Index*& next) {
  if (shape.empty()) return *next++;
  json list = json::array();
  for (Index i = 0; i < shape[0]; ++i) list.push_back(Nest(shape.subspan(1), next));
  return list;
}

json WriteBound(Index value, bool is_finite, const char* infinity, bool implicit) {
  const json bound = is_finite ? json(value) : json(infinity);
  return implicit ? json::array({bound}) : bound;
}

absl::StatusOr<json> WriteMap(const OutputMap& map) {
  json out = {{"offset", map.offset()}};
  if (!map.is_constant()) out["stride"] = map.stride();
  if (map.is_strided()) out["input_dimension"] = map.input_dimension();
  if (map.is_array()) {
    if (map.array().num_elements() > kMaxSpelledElements) {
      return InvalidArgument("an index array of ", map.array().num_elements(),
                             " elements is past the limit of ", kMaxSpelledElements, " for JSON");
    }
    IXFORM_ASSIGN_OR_RETURN(const std::vector<Index> values, map.array().ToVector());
    const Index* next = values.data();
    out["index_array"] = Nest(map.array().shape(), next);
    out["index_array_bounds"] = json::array({"-inf", "+inf"});
  }
  return out;
}

}  // namespace

absl::StatusOr<IndexTransform> TransformFromJson(const json& body) {
  return internal::NoThrow([&]() -> absl::StatusOr<IndexTransform> {
    IXFORM_ASSIGN_OR_RETURN(const json normal, body.contains("kind")
                                                   ? NormalizeNdsel(body)
                                                   : internal::NormalizeTensorStoreJson(body));
    IXFORM_ASSIGN_OR_RETURN(IndexDomain domain, ReadDomain(normal));
    RankVector<OutputMap> maps;
    for (const json& entry : normal["output"]) {
      IXFORM_ASSIGN_OR_RETURN(OutputMap map,
                              internal::At(ReadMap(entry, domain), "output ", maps.size()));
      maps.push_back(std::move(map));
    }
    return IndexTransform::Create(std::move(domain), std::move(maps));
  });
}

absl::StatusOr<json> TransformToJson(const IndexTransform& transform) {
  return internal::NoThrow([&]() -> absl::StatusOr<json> {
    json lowers = json::array();
    json uppers = json::array();
    json labels = json::array();
    json maps = json::array();
    for (const Dimension& d : transform.domain().dimensions()) {
      lowers.push_back(WriteBound(d.interval.inclusive_min(), d.interval.has_lower_bound(), "-inf",
                                  d.implicit_lower));
      uppers.push_back(WriteBound(d.interval.exclusive_max(), d.interval.has_upper_bound(), "+inf",
                                  d.implicit_upper));
      labels.push_back(d.label);
    }
    for (const OutputMap& map : transform.maps()) {
      IXFORM_ASSIGN_OR_RETURN(maps.emplace_back(), WriteMap(map));
    }
    return json{{"input_rank", transform.input_rank()},
                {"input_inclusive_min", std::move(lowers)},
                {"input_exclusive_max", std::move(uppers)},
                {"input_labels", std::move(labels)},
                {"output", std::move(maps)}};
  });
}

}  // namespace ixform
