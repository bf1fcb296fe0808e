// Stores that are written in Python. The package's _store_calls module has their other half.

#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>

#include "ixform/storage/store.h"

namespace ixform::python {

// `calls` is a StoreCalls. The store does not check its keys.
std::shared_ptr<Store> MakePythonStore(const std::string& url, const nanobind::object& calls);

}  // namespace ixform::python
