#include "ixform/storage/hdf5/attributes.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "ixform/storage/base/limits.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/hdf5/types.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

struct Values {
  Json list = Json::array();  // In C order.
  Sizes shape;
  std::optional<DataType> dtype;  // Unless they are text.
};

bool IsText(const DataType& dtype) {
  return dtype.is_variable_length() || dtype.kind() == Kind::kFixedBytes;
}

Json ElementToJson(const DataType& dtype, const std::byte* element) {
  if (dtype.is_variable_length())
    return Load<const char*>(element) != nullptr ? Load<const char*>(element) : "";
  if (dtype.kind() == Kind::kFixedBytes) {
    const auto* text = reinterpret_cast<const char*>(element);
    return std::string(text, strnlen(text, dtype.item_size()));
  }
  if (IsReal(dtype)) return LoadReal(dtype, element);
  if (dtype.kind() == Kind::kBool) return LoadInteger(dtype, element) != 0;
  if (dtype.kind() == Kind::kUint) return static_cast<uint64_t>(LoadInteger(dtype, element));
  return static_cast<Index>(LoadInteger(dtype, element));
}

std::optional<Values> ReadValues(hid_t attribute) {
  const Id stored_type(H5Aget_type(attribute));
  if (H5Tget_class(*stored_type) == H5T_COMPOUND) return std::nullopt;
  const absl::StatusOr<ElementType> type = DescribeType(*stored_type);
  if (!type.ok()) return std::nullopt;
  const DataType& dtype = type->dtype;
  if (!IsText(dtype) && !IsReal(dtype) && !IsInteger(dtype) && dtype.kind() != Kind::kBool)
    return std::nullopt;
  const Id space(H5Aget_space(attribute));
  const hssize_t count = H5Sget_simple_extent_npoints(*space);
  if (count < 0 || count > kMaxMetadataBytes / dtype.item_size()) return std::nullopt;
  Values values{.shape = Sizes(H5Sget_simple_extent_ndims(*space))};
  H5Sget_simple_extent_dims(*space, values.shape.data(), nullptr);
  if (!IsText(dtype)) values.dtype = dtype;
  if (count == 0) return values;
  const auto size = static_cast<Index>(H5Tget_size(*type->memory_type));
  std::vector<std::byte> bytes(count * size);
  if (H5Aread(attribute, *type->memory_type, bytes.data()) < 0) return std::nullopt;
  if (type->big_endian) SwapBytes(SwapUnit(dtype), bytes.data(), count * size);
  for (Index i = 0; i < count; ++i) values.list.push_back(ElementToJson(dtype, &bytes[i * size]));
  if (dtype.is_variable_length()) H5Treclaim(*type->memory_type, *space, H5P_DEFAULT, bytes.data());
  return values;
}

// Lists within lists, from the last dimension outwards.
Json Shaped(Values values) {
  if (values.list.empty()) return values.dtype ? Json::array() : Json("");
  if (values.list.size() == 1) return std::move(values.list[0]);
  for (size_t d = values.shape.size(); d-- > 1;) {
    Json rows = Json::array();
    for (size_t i = 0; i < values.list.size(); ++i) {
      if (i % values.shape[d] == 0) rows.push_back(Json::array());
      rows.back().push_back(std::move(values.list[i]));
    }
    values.list = std::move(rows);
  }
  return std::move(values.list);
}

bool IsBookkeeping(std::string_view name, bool of_scale) {
  constexpr std::string_view kHidden[] = {"DIMENSION_LABELS", "_NCProperties",
                                          "_Netcdf4Coordinates", "_Netcdf4Dimid", "_nc3_strict"};
  return std::ranges::count(kHidden, name) > 0 || (of_scale && (name == "CLASS" || name == "NAME"));
}

}  // namespace

absl::StatusOr<Attributes> ReadAttributes(hid_t object) {
  using Names = std::vector<std::pair<Index, std::string>>;
  const auto collect = [](hid_t, const char* name, const H5A_info_t* info, void* out) -> herr_t {
    const auto add = [&] {
      static_cast<Names*>(out)->emplace_back(info->corder_valid ? info->corder : 0, name);
      return absl::OkStatus();
    };
    return NoThrow(add).ok() ? H5_ITER_CONT : H5_ITER_ERROR;
  };
  Names names;
  if (H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names) < 0)
    return LastError("list the attributes");
  std::ranges::sort(names);
  const bool is_scale = ToText(ReadAttribute(object, ".", "CLASS")) == "DIMENSION_SCALE";
  std::vector<Attribute> attributes;
  for (const auto& [order, name] : names) {
    // These hold references, which have no value outside the file.
    if (name == "DIMENSION_LIST" || name == "REFERENCE_LIST") continue;
    std::optional<Values> values = ReadValues(*Id(H5Aopen(object, name.c_str(), H5P_DEFAULT)));
    if (!values) continue;
    Attribute attribute{
        .name = name, .dtype = values->dtype, .is_bookkeeping = IsBookkeeping(name, is_scale)};
    if (values->list.size() == 1 && !values->shape.empty()) attribute.stored.emplace(values->list);
    if (values->list.empty()) attribute.stored.emplace(nullptr);
    attribute.value = Shaped(*std::move(values));
    attributes.push_back(std::move(attribute));
  }
  return Attributes::Of(std::move(attributes));
}

Json ReadAttribute(hid_t parent, const char* path, const char* name) {
  if (H5Aexists_by_name(parent, path, name, H5P_DEFAULT) <= 0) return nullptr;
  std::optional<Values> values =
      ReadValues(*Id(H5Aopen_by_name(parent, path, name, H5P_DEFAULT, H5P_DEFAULT)));
  return values ? Shaped(*std::move(values)) : Json();
}

}  // namespace ixform::internal::hdf5
