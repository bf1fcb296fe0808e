#include "ixform/storage/view/info_json.h"

#include "ixform/transform/internal/status.h"

namespace ixform::internal {

Json InfoToJson(const SourceInfo& info) {
  Json labels = Json::array();
  for (const Dimension& dimension : info.domain.dimensions()) labels.push_back(dimension.label);
  Json names = Json::array();
  for (const StoredDimension& dimension : info.dimensions) names.push_back(dimension.name);
  Json typed = Json::array();
  for (const Attribute& attribute : info.attributes) {
    if (attribute.is_bookkeeping) continue;
    typed.push_back(Json::array(
        {attribute.name, attribute.value, attribute.dtype ? attribute.dtype->name() : ""}));
  }
  return {{"shape", info.domain.shape()},
          {"labels", labels},
          {"dtype", info.dtype.full_name()},
          {"writable", info.writable},
          {"format", info.format},
          {"fill_value", info.fill_value},
          {"attributes", info.attributes.AsStored()},
          {"netcdf", {{"dimensions", names}, {"attributes", typed}}},
          {"read_only_reason", info.read_only_reason},
          {"mixed_packing", info.mixed_packing}};
}

absl::StatusOr<SourceInfo> InfoFromJson(const Json& saved) {
  const Json& stored = saved.at("attributes");
  SourceInfo info{.writable = saved.at("writable"),
                  .format = saved.at("format"),
                  .fill_value = saved.at("fill_value"),
                  .attributes = stored,
                  .read_only_reason = saved.at("read_only_reason"),
                  .mixed_packing = saved.at("mixed_packing")};
  IXFORM_ASSIGN_OR_RETURN(
      info.domain, IndexDomain::FromShape(saved.at("shape").get<std::vector<Index>>(),
                                          saved.at("labels").get<std::vector<std::string>>()));
  IXFORM_ASSIGN_OR_RETURN(info.dtype, DataType::Parse(ToText(saved.at("dtype"))));
  const Json& netcdf = Member(saved, "netcdf");
  if (netcdf.is_null()) return info;
  for (const Json& name : netcdf.at("dimensions")) info.dimensions.push_back({ToText(name)});
  if (std::ssize(info.dimensions) != info.domain.rank()) info.dimensions.clear();
  for (const auto& [name, value] : stored.items())
    info.attributes.Set({.name = name, .value = value, .is_bookkeeping = true});
  for (const Json& entry : netcdf.at("attributes")) {
    Attribute attribute{ToText(entry.at(0)), entry.at(1)};
    if (const std::string dtype = ToText(entry.at(2)); !dtype.empty()) {
      IXFORM_ASSIGN_OR_RETURN(attribute.dtype, DataType::Parse(dtype));
    }
    if (const Json& spelt = Member(stored, attribute.name); !SameJson(spelt, attribute.value))
      attribute.stored.emplace(spelt);
    info.attributes.Set(std::move(attribute));
  }
  return info;
}

}  // namespace ixform::internal
