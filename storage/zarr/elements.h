// Data types and fill values as Zarr spells them.

#pragma once

#include <string>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/data_type.h"

namespace ixform::internal {

// v2's "dtype" (except "|O", which only a filter explains) or v3's "data_type".
absl::StatusOr<DataType> ParseZarrType(const Json& type);

// A record's fields lose their padding, and in v3 their byte order. One that is an array becomes
// plain bytes, since zarr-python has no such fields.
Json ZarrTypeToJson(const DataType& dtype, int version, bool big_endian);

// One element, or the text of a variable-length one. Null means zero. A record is its bytes, or an
// object with a value for each field.
absl::StatusOr<std::string> ParseFillValue(const Json& value, const DataType& dtype);

// A record is its bytes.
Json FillValueToJson(const std::string& fill, const DataType& dtype, int version);

// The same for the metadata of an array whose type ZarrTypeToJson has spelled.
Json StoredFillValue(const std::string& fill, const DataType& dtype, int version);

}  // namespace ixform::internal
