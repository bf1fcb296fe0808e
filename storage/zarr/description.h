// Zarr's metadata as the description that every format gives.

#pragma once

#include "ixform/storage/source.h"
#include "ixform/storage/zarr/metadata.h"

namespace ixform::internal {

Attributes DescribeZarrAttributes(const Json& stored);

// Sets the attributes and the dimensions. `info` has its type, domain and fill value.
void DescribeZarrArray(const ZarrDocuments& documents, const Json& attributes, SourceInfo& info);

// The other way round. Makes a new array's fill value and its attribute _FillValue agree, and
// spells them, so that xarray takes as missing what was never written, and never a zero that nobody
// named.
absl::StatusOr<CreateOptions> WithMissingValue(CreateOptions options, const DataType& dtype);

// Whether these changes of attributes name the dimensions of a v2 array whose fill value is a zero
// that nobody asked to be missing.
bool WouldMakeZerosMissing(const ZarrDocuments& documents, const SourceInfo& info,
                           const Json& changes);

}  // namespace ixform::internal
