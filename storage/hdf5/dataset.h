// An HDF5 dataset as a source, which follows the file from one version to the next.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ixform/storage/context.h"
#include "ixform/storage/hdf5/file.h"
#include "ixform/storage/recipe.h"
#include "ixform/storage/view.h"

namespace ixform::internal::hdf5 {

inline constexpr std::string_view kReadOnlyReason =
    "HDF5 cannot be written, but it can be copied to Zarr";

struct DatasetOptions {
  const Context& context() const { return access->context; }

  std::shared_ptr<const Access> access;

  // How many external links and virtual datasets have led here.
  int depth = 0;

  // For the source of a virtual dataset: that one's Layout::memory_type. Such a source has neither
  // attributes nor netCDF's conventions.
  std::string wanted_type;
};

// The file that a link or a mapping in `file` names, and the options for what is opened in it.
struct Neighbour {
  std::shared_ptr<File> file;
  DatasetOptions options;
};
absl::StatusOr<Neighbour> FindNeighbour(const std::shared_ptr<File>& file, const std::string& name,
                                        DatasetOptions options);

// Errors in opening do not name the dataset. Those in reading do.
absl::StatusOr<View> OpenDataset(std::shared_ptr<File> file, const std::string& path,
                                 const DatasetOptions& options);

}  // namespace ixform::internal::hdf5
