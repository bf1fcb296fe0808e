// Reads a virtual dataset from the sources that a selection touches. libhdf5 would give fill values
// for a source that it cannot open, so it is not asked.

#pragma once

#include <memory>

#include "ixform/storage/hdf5/dataset.h"
#include "ixform/storage/hdf5/layout.h"

namespace ixform::internal::hdf5 {

absl::StatusOr<std::shared_ptr<const Source>> MakeVirtualSource(std::shared_ptr<File> file,
                                                                const Layout& layout,
                                                                DatasetOptions options);

}  // namespace ixform::internal::hdf5
