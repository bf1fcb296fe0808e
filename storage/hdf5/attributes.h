// The attributes of groups and datasets. The caller holds the library's lock.

#pragma once

#include <string_view>
#include <vector>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/hdf5/library.h"
#include "ixform/storage/source.h"

namespace ixform::internal::hdf5 {

// Numbers and strings, and arrays of them. Attributes of other types are left out.
struct Attributes {
  // An object in which each array is one flat list, and an empty attribute is left out.
  Json flat = Json::object();

  // In the order of their creation, if that was kept. An array of one is its element.
  std::vector<Attribute> typed;
};

absl::StatusOr<Attributes> ReadAttributes(hid_t object);

// One attribute of the object at `path` from `parent`, as `typed` has it. Null if there is none.
Json ReadAttribute(hid_t parent, const char* path, const char* name);

}  // namespace ixform::internal::hdf5
