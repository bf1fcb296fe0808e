// The attributes of groups and datasets. The caller holds the library's lock.

#pragma once

#include <string_view>
#include <vector>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/hdf5/library.h"
#include "ixform/storage/source.h"

namespace ixform::internal::hdf5 {

// Numbers and strings, and arrays of them. Attributes of other types are left out.
// They come in the order of their creation, if that was kept.
absl::StatusOr<Attributes> ReadAttributes(hid_t object);

// One attribute of the object at `path` from `parent`, as its value. Null if there is none.
Json ReadAttribute(hid_t parent, const char* path, const char* name);

}  // namespace ixform::internal::hdf5
