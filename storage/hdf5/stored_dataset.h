// One version of a dataset, as the sources that read it take it.

#pragma once

#include <memory>
#include <string>

#include "ixform/storage/hdf5/layout.h"
#include "ixform/storage/hdf5/snapshot.h"

namespace ixform::internal::hdf5 {

struct StoredDataset {
  std::weak_ptr<Snapshot> snapshot;  // Whoever reads keeps it alive meanwhile.
  std::string identity;              // Of the file.
  std::string path;                  // Of hard links alone.
  std::shared_ptr<const Layout> layout;
  Context context;
  bool absent_is_error = false;
};

}  // namespace ixform::internal::hdf5
