// Data types and fill values as Zarr spells them.

#pragma once

#include <string>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/data_type.h"

namespace ixform::internal {

// v2's "dtype" (except "|O", which only a filter explains) or v3's "data_type".
absl::StatusOr<DataType> ParseZarrType(const Json& type);
Json ZarrTypeToJson(const DataType& dtype, int version, bool big_endian);

// One element, or the text of a variable-length one. `type` is what `dtype` was parsed from, which
// gives the fields of a record. Null means zero.
absl::StatusOr<std::string> ParseFillValue(const Json& value, const DataType& dtype,
                                           const Json& type = {});
Json FillValueToJson(const std::string& fill, const DataType& dtype, int version);

}  // namespace ixform::internal
