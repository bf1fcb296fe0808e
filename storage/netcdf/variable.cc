#include "ixform/storage/netcdf/variable.h"

#include <algorithm>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/scatter/kernels.h"
#include "ixform/storage/zarr/elements.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::netcdf {
namespace {

Json ToNumber(const DataType& dtype, const std::byte* element) {
  if (IsReal(dtype)) return LoadReal(dtype, element);
  const Wide whole = LoadInteger(dtype, element);
  return whole < 0 ? Json(static_cast<int64_t>(whole)) : Json(static_cast<uint64_t>(whole));
}

std::string InMachineOrder(const StoredAttribute& attribute) {
  std::string bytes = attribute.bytes;
  SwapBytes(SwapUnit(attribute.dtype), AsMutableBytes(bytes).data(), std::ssize(bytes));
  return bytes;
}

}  // namespace

absl::StatusOr<RawArray> DescribeVariable(const Header& header, const Variable& variable) {
  const DataType& dtype = variable.dtype;
  SourceInfo info{.dtype = dtype,
                  .format = std::string(kFormat),
                  .attributes = ToAttributes(variable.attributes),
                  .read_only_reason = std::string(kReadOnlyReason)};
  std::vector<std::string> labels;
  for (const Index dimension : variable.dimensions) {
    const std::string& name = header.dimensions[dimension];
    info.dimensions.push_back({name, labels.empty() && variable.record_size != 0});
    labels.push_back(std::ranges::count(variable.dimensions, dimension) == 1 ? name : "");
  }
  IXFORM_ASSIGN_OR_RETURN(info.domain, IndexDomain::FromShape(variable.shape, labels));

  std::string fill(dtype.item_size(), '\0');
  for (const StoredAttribute& attribute : variable.attributes) {
    if (attribute.name == Encoding::kFillName && attribute.dtype == dtype &&
        attribute.bytes.size() == fill.size()) {
      fill = InMachineOrder(attribute);
    }
  }
  info.fill_value = FillValueToJson(fill, dtype, 3);
  return RawArray{std::move(info),
                  {.dtype = dtype,
                   .shape = variable.shape,
                   .offset = variable.offset,
                   .swap_unit = SwapUnit(dtype),
                   .record_size = variable.record_size}};
}

Attributes ToAttributes(const std::vector<StoredAttribute>& stored) {
  std::vector<Attribute> attributes;
  for (const StoredAttribute& attribute : stored) {
    std::string bytes = InMachineOrder(attribute);
    if (attribute.dtype.kind() == Kind::kFixedBytes) {
      std::erase(bytes, '\0');
      attributes.push_back({attribute.name, std::move(bytes)});
      continue;
    }
    Json numbers = Json::array();
    for (size_t at = 0; at < bytes.size(); at += attribute.dtype.item_size())
      numbers.push_back(ToNumber(attribute.dtype, &AsBytes(bytes)[at]));
    attributes.push_back(
        {attribute.name, std::move(numbers.size() == 1 ? numbers[0] : numbers), attribute.dtype});
  }
  return Attributes::Of(std::move(attributes));
}

}  // namespace ixform::internal::netcdf
