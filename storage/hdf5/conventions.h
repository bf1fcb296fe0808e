// What netCDF-4 means by the groups, datasets and attributes of an HDF5 file. The caller holds the
// library's lock.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/hdf5/attributes.h"
#include "ixform/storage/hdf5/snapshot.h"

namespace ixform::internal::hdf5 {

struct Dimensions {
  std::vector<std::string> names;  // Empty where there is none.

  // The dataset's own, except where it has fewer records than an unlimited dimension.
  RankVector<Index> shape;

  std::vector<std::string> unlimited;  // The names of those that can grow.
};

// For the dataset at `path`, which is of hard links alone. `attributes` are its flat ones.
absl::StatusOr<Dimensions> ReadDimensions(Snapshot& file, hid_t dataset, const std::string& path,
                                          const Json& attributes, IndexSpan shape);

// For a dataset whose type is an enumeration: {"name": ..., "members": [[name, number], ...]}. Only
// netCDF gives the type a name.
std::optional<Attribute> ReadEnumeration(hid_t file, hid_t dataset, const std::string& path);

// The variables and groups, by netCDF's names for them and in its order.
absl::StatusOr<std::vector<std::string>> ListNetcdfMembers(hid_t group);

// The element that netCDF gives for the records that a variable lacks. `stored` is HDF5's fill
// value, or empty if the dataset has set none.
std::string NetcdfFill(const DataType& dtype, const Json& attributes, const std::string& stored);

}  // namespace ixform::internal::hdf5
