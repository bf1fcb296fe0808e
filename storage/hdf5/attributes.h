// The attributes of groups and datasets. The caller holds the library's lock.

#pragma once

#include <string_view>
#include <vector>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/hdf5/library.h"
#include "ixform/storage/source.h"

namespace ixform::internal::hdf5 {

// Whether the file that holds the object says that netCDF wrote it.
bool IsNetcdfFile(hid_t object);

// The same, or whether the object has dimensions in netCDF's manner.
bool FollowsNetcdf(hid_t object);

// A record or a complex number is a JSON object. Attributes that hold references are left out.
// They come in the order of their creation, if that was kept.
absl::StatusOr<Attributes> ReadAttributes(hid_t object);

// One attribute of the object at `path` from `parent`, as its value. Null if there is none.
Json ReadAttribute(hid_t parent, const char* path, const char* name);

}  // namespace ixform::internal::hdf5
