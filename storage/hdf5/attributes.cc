#include "ixform/storage/hdf5/attributes.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "ixform/storage/base/limits.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/hdf5/types.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::hdf5 {
namespace {

struct Values {
  Json list = Json::array();  // In C order.
  Sizes shape;
  std::optional<DataType> dtype;  // If they are numbers.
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
  if (dtype.kind() == Kind::kComplex) {
    const DataType half({}, Kind::kFloat, dtype.item_size() / 2);
    return {{"real", LoadReal(half, element)},
            {"imag", LoadReal(half, element + half.item_size())}};
  }
  if (IsReal(dtype)) return LoadReal(dtype, element);
  if (dtype.kind() == Kind::kBool) return LoadInteger(dtype, element) != 0;
  if (dtype.kind() == Kind::kUint) return static_cast<uint64_t>(LoadInteger(dtype, element));
  return static_cast<Index>(LoadInteger(dtype, element));
}

// Lists within lists, from the last dimension outwards.
Json Nested(Json list, absl::Span<const hsize_t> shape) {
  if (shape.empty()) return std::move(list[0]);
  for (size_t d = shape.size(); d-- > 1;) {
    Json rows = Json::array();
    for (size_t i = 0; i < list.size(); ++i) {
      if (i % shape[d] == 0) rows.push_back(Json::array());
      rows.back().push_back(std::move(list[i]));
    }
    list = std::move(rows);
  }
  return list;
}

bool IsNumber(const DataType& dtype) {
  return IsReal(dtype) || IsInteger(dtype) || dtype.kind() == Kind::kBool;
}

std::optional<Json> ToJsonList(hid_t type, const std::byte* elements, size_t count);

std::optional<Json> CompositeToJson(hid_t type, const std::byte* element) {
  if (H5Tget_class(type) == H5T_VLEN) {
    const auto sequence = Load<hvl_t>(element);
    return ToJsonList(*Id(H5Tget_super(type)), static_cast<const std::byte*>(sequence.p),
                      sequence.len);
  }
  if (H5Tget_class(type) == H5T_ARRAY) {
    RankVector<Index> shape;
    const Id base = WithoutDimensions(Id(H5Tcopy(type)), shape);
    std::optional<Json> list = ToJsonList(*base, element, SaturatingProduct(shape));
    if (!list) return std::nullopt;
    return std::make_optional(Nested(*std::move(list), ToSizes(shape)));
  }
  if (H5Tget_class(type) != H5T_COMPOUND) return std::nullopt;
  Json record = Json::object();
  for (int i = 0; i < H5Tget_nmembers(type); ++i) {
    std::optional<Json> field =
        ToJsonList(*Id(H5Tget_member_type(type, i)), element + H5Tget_member_offset(type, i), 1);
    if (!field) return std::nullopt;
    record[NameOfMember(type, i)] = std::move((*field)[0]);
  }
  return std::make_optional(std::move(record));
}

// Of elements in memory. Nothing if their type has no such form.
std::optional<Json> ToJsonList(hid_t type, const std::byte* elements, size_t count) {
  const absl::StatusOr<ElementType> simple = DescribeType(type);
  const bool is_simple =
      simple.ok() &&
      (IsText(simple->dtype) || (simple->is_as_stored && (IsNumber(simple->dtype) ||
                                                          simple->dtype.kind() == Kind::kComplex)));
  const size_t size = H5Tget_size(type);
  Json list = Json::array();
  std::vector<std::byte> element;
  for (size_t i = 0; i < count; ++i) {
    element.assign(elements + i * size, elements + (i + 1) * size);
    if (is_simple) {
      if (simple->big_endian)
        SwapBytes(SwapUnit(simple->dtype), element.data(), std::ssize(element));
      list.push_back(ElementToJson(simple->dtype, element.data()));
      continue;
    }
    std::optional<Json> value = CompositeToJson(type, element.data());
    if (!value) return std::nullopt;
    list.push_back(*std::move(value));
  }
  return std::make_optional(std::move(list));
}

std::optional<Values> ReadValues(hid_t attribute) {
  const Id stored_type(H5Aget_type(attribute));
  if (H5Tdetect_class(*stored_type, H5T_REFERENCE) != 0) return std::nullopt;
  const absl::StatusOr<ElementType> simple = DescribeType(*stored_type);
  const hid_t type = simple.ok() ? *simple->memory_type : *stored_type;
  const auto size = static_cast<Index>(H5Tget_size(type));
  const Id space(H5Aget_space(attribute));
  const hssize_t count = H5Sget_simple_extent_npoints(*space);
  if (size == 0 || count < 0 || count > kMaxMetadataBytes / size) return std::nullopt;
  Values values{.shape = Sizes(H5Sget_simple_extent_ndims(*space))};
  H5Sget_simple_extent_dims(*space, values.shape.data(), nullptr);
  if (simple.ok() && IsNumber(simple->dtype)) values.dtype = simple->dtype;
  if (count == 0) return values;
  std::vector<std::byte> bytes(count * size);
  if (H5Aread(attribute, type, bytes.data()) < 0) return std::nullopt;
  std::optional<Json> list = ToJsonList(type, bytes.data(), count);
  if (!simple.ok() || simple->dtype.is_variable_length())
    H5Treclaim(type, *space, H5P_DEFAULT, bytes.data());
  if (!list) return std::nullopt;
  values.list = *std::move(list);
  return values;
}

// netCDF stores a single number as a list of one.
Json Squeezed(Values values) {
  if (values.list.empty()) return values.dtype ? Json::array() : Json("");
  return values.list.size() == 1 ? std::move(values.list[0])
                                 : Nested(std::move(values.list), values.shape);
}

bool IsBookkeeping(std::string_view name, bool of_scale) {
  constexpr std::string_view kHidden[] = {"DIMENSION_LABELS", "_NCProperties",
                                          "_Netcdf4Coordinates", "_Netcdf4Dimid", "_nc3_strict"};
  return std::ranges::count(kHidden, name) > 0 || (of_scale && (name == "CLASS" || name == "NAME"));
}

}  // namespace

bool IsNetcdfFile(hid_t object) {
  return H5Aexists_by_name(object, "/", "_NCProperties", H5P_DEFAULT) > 0 ||
         H5Aexists_by_name(object, "/", "_nc3_strict", H5P_DEFAULT) > 0;
}

bool FollowsNetcdf(hid_t object) {
  // A scalar in an old file has no other sign than its fill value.
  return IsNetcdfFile(object) || H5Aexists(object, "DIMENSION_LIST") > 0 ||
         H5Aexists(object, "_FillValue") > 0 ||
         ToText(ReadAttribute(object, ".", "CLASS")) == "DIMENSION_SCALE";
}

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
  const auto has = [&](std::string_view name) {
    return std::ranges::count(names, name, &Names::value_type::second) > 0;
  };
  const bool is_scale =
      has("CLASS") && ToText(ReadAttribute(object, ".", "CLASS")) == "DIMENSION_SCALE";
  const bool is_netcdf = is_scale || has("DIMENSION_LIST") || FollowsNetcdf(object);
  std::vector<Attribute> attributes;
  for (const auto& [order, name] : names) {
    // These hold references, which have no value outside the file.
    if (name == "DIMENSION_LIST" || name == "REFERENCE_LIST") continue;
    std::optional<Values> values = ReadValues(*Id(H5Aopen(object, name.c_str(), H5P_DEFAULT)));
    if (!values) continue;
    Attribute attribute{
        .name = name, .dtype = values->dtype, .is_bookkeeping = IsBookkeeping(name, is_scale)};
    if (values->list.empty()) {
      // A null dataspace has no value, where an empty list has one.
      if (is_netcdf || values->shape.empty()) attribute.stored.emplace(nullptr);
      attribute.value = attribute.stored ? Squeezed(*std::move(values)) : Json::array();
    } else if (is_netcdf && values->list.size() == 1 && !values->shape.empty()) {
      attribute.stored.emplace(Nested(values->list, values->shape));
      attribute.value = Squeezed(*std::move(values));
    } else {
      attribute.value = Nested(std::move(values->list), values->shape);
    }
    attributes.push_back(std::move(attribute));
  }
  return Attributes::Of(std::move(attributes));
}

Json ReadAttribute(hid_t parent, const char* path, const char* name) {
  if (H5Aexists_by_name(parent, path, name, H5P_DEFAULT) <= 0) return nullptr;
  std::optional<Values> values =
      ReadValues(*Id(H5Aopen_by_name(parent, path, name, H5P_DEFAULT, H5P_DEFAULT)));
  return values ? Squeezed(*std::move(values)) : Json();
}

}  // namespace ixform::internal::hdf5
