#include "ixform/storage/view/derived.h"

#include <algorithm>
#include <iterator>
#include <optional>

#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

std::vector<std::string> LabelsOf(const IndexDomain& domain) {
  std::vector<std::string> labels;
  for (const Dimension& dimension : domain.dimensions()) labels.push_back(dimension.label);
  return labels;
}

bool KeepsDimensions(const IndexTransform& transform) {
  if (transform.input_rank() != transform.output_rank()) return false;
  for (int d = 0; d < transform.input_rank(); ++d) {
    if (!transform.maps()[d].DependsOn(d)) return false;
  }
  return true;
}

// In Zarr 2, xarray keeps _FillValue as the array's fill value.
bool FillValueMasks(const SourceInfo& info) {
  return info.format == "zarr2" && !info.fill_value.is_null() && IsNumeric(info.dtype) &&
         info.attributes.contains("_ARRAY_DIMENSIONS");
}

}  // namespace

// Nested sources are taken apart in a loop, where plain destruction would overflow the stack.
DerivedSource::~DerivedSource() {
  thread_local std::vector<View>* waiting = nullptr;
  if (waiting != nullptr) {
    std::ranges::move(members_, std::back_inserter(*waiting));
    return;
  }
  waiting = &members_;
  while (!members_.empty()) {
    const View last = std::move(members_.back());
    members_.pop_back();
  }
  waiting = nullptr;
}

SourceInfo DeriveInfo(const View& view, std::string format) {
  const SourceInfo& from = view.info();
  SourceInfo info{.domain = view.domain(),
                  .dtype = from.dtype,
                  .format = std::move(format),
                  .fill_value = from.fill_value,
                  .attributes = from.attributes,
                  .netcdf = from.netcdf,
                  .mixed_packing = from.mixed_packing};
  if (FillValueMasks(from)) {
    info.netcdf = NetcdfInfo{LabelsOf(from.domain), {FindAttribute(from, "_FillValue")}};
    for (const auto& [name, value] : from.attributes.items()) {
      if (name != "_FillValue" && name != "_ARRAY_DIMENSIONS")
        info.netcdf->attributes.push_back({name, value});
    }
  }
  if (!KeepsDimensions(view.transform())) {
    if (info.netcdf) info.netcdf->dimensions = LabelsOf(view.domain());
    for (const char* name : {"_ARRAY_DIMENSIONS", "_nczarr_array"}) EraseAttribute(info, name);
  }
  return info;
}

Attribute FindAttribute(const SourceInfo& info, std::string_view name) {
  if (name == "_FillValue" && FillValueMasks(info)) {
    const std::optional<double> real = IsReal(info.dtype) ? ToReal(info.fill_value) : std::nullopt;
    return {std::string(name), real ? Json(*real) : info.fill_value, info.dtype};
  }
  if (!info.netcdf) return {std::string(name), Member(info.attributes, name)};
  const auto found = std::ranges::find(info.netcdf->attributes, name, &Attribute::name);
  return found != info.netcdf->attributes.end() ? *found : Attribute{std::string(name)};
}

void EraseAttribute(SourceInfo& info, std::string_view name) {
  if (info.attributes.is_object()) info.attributes.erase(name);
  if (info.netcdf)
    std::erase_if(info.netcdf->attributes, [&](const Attribute& a) { return a.name == name; });
}

std::string_view FindPackingDifference(const SourceInfo& a, const SourceInfo& b) {
  for (const std::string_view name : kPackingAttributes) {
    if (!SameJson(FindAttribute(a, name).value, FindAttribute(b, name).value)) return name;
  }
  return "";
}

Json InfoToJson(const SourceInfo& info) {
  Json saved = {{"shape", info.domain.shape()},
                {"labels", LabelsOf(info.domain)},
                {"dtype", info.dtype.full_name()},
                {"writable", info.writable},
                {"format", info.format},
                {"fill_value", info.fill_value},
                {"attributes", info.attributes},
                {"read_only_reason", info.read_only_reason},
                {"mixed_packing", info.mixed_packing}};
  if (info.netcdf) {
    Json attributes = Json::array();
    for (const auto& [name, value, dtype] : info.netcdf->attributes)
      attributes.push_back(Json::array({name, value, dtype ? dtype->name() : ""}));
    saved["netcdf"] = {{"dimensions", info.netcdf->dimensions}, {"attributes", attributes}};
  }
  return saved;
}

absl::StatusOr<SourceInfo> InfoFromJson(const Json& saved) {
  SourceInfo info{.writable = saved.at("writable"),
                  .format = saved.at("format"),
                  .fill_value = saved.at("fill_value"),
                  .attributes = saved.at("attributes"),
                  .read_only_reason = saved.at("read_only_reason"),
                  .mixed_packing = saved.at("mixed_packing")};
  IXFORM_ASSIGN_OR_RETURN(
      info.domain, IndexDomain::FromShape(saved.at("shape").get<std::vector<Index>>(),
                                          saved.at("labels").get<std::vector<std::string>>()));
  IXFORM_ASSIGN_OR_RETURN(info.dtype, DataType::Parse(ToText(saved.at("dtype"))));
  if (const Json& netcdf = Member(saved, "netcdf"); !netcdf.is_null()) {
    info.netcdf = NetcdfInfo{netcdf.at("dimensions").get<std::vector<std::string>>()};
    for (const Json& entry : netcdf.at("attributes")) {
      Attribute& attribute = info.netcdf->attributes.emplace_back(ToText(entry.at(0)), entry.at(1));
      if (const std::string dtype = ToText(entry.at(2)); !dtype.empty()) {
        IXFORM_ASSIGN_OR_RETURN(attribute.dtype, DataType::Parse(dtype));
      }
    }
  }
  return info;
}

bool SameJson(const Json& a, const Json& b) { return a == b || DumpJson(a) == DumpJson(b); }

}  // namespace ixform::internal
