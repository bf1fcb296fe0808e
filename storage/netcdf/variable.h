// What a netCDF-3 header says, in ixform's terms.

#pragma once

#include <string_view>
#include <vector>

#include "ixform/storage/chunked/raw_array.h"
#include "ixform/storage/netcdf/header.h"

namespace ixform::internal::netcdf {

inline constexpr std::string_view kFormat = "netcdf3";
inline constexpr std::string_view kReadOnlyReason =
    "netCDF cannot be written, but it can be copied to Zarr";

// `variable` is in the header.
absl::StatusOr<RawArray> DescribeVariable(const Header& header, const Variable& variable);

Attributes ToAttributes(const std::vector<StoredAttribute>& stored);

}  // namespace ixform::internal::netcdf
