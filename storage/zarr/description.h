// Zarr's metadata as the description that every format gives.

#pragma once

#include "ixform/storage/source.h"
#include "ixform/storage/zarr/metadata.h"

namespace ixform::internal {

Attributes DescribeZarrAttributes(const Json& stored);

// Sets the attributes and the dimensions. `info` has its type, domain and fill value.
void DescribeZarrArray(const ZarrDocuments& documents, const Json& attributes, SourceInfo& info);

}  // namespace ixform::internal
