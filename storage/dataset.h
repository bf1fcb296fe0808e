// Datasets: groups whose arrays share labels, with coordinates. Their steps are in node.h.
//
//   absl::StatusOr<Group> days = OpenDataset("daily/*.nc", {.concat_dim = "time"}, FullContext());
//   absl::StatusOr<Group> january = days->Sel({{"time", "2021-01"}});

#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/context.h"
#include "ixform/storage/node.h"

namespace ixform {

struct DatasetOptions {
  // The dimension along which several files are joined. Along one that they lack, they are stacked.
  std::string concat_dim;

  std::string group;                        // The path of the dataset in each file.
  std::vector<std::string> drop_variables;  // They are neither shown nor compared.

  // Whether each array is decoded by its own attributes. If not, the numbers are the stored ones.
  bool decode = true;

  // Whether the files are ordered by their coordinate. The matches of a pattern always are.
  bool sort = false;
};

// Opens a file, a pattern or a list of them as one dataset.
//
// Opening reads the coordinate of `concat_dim` in each file, brings times to one epoch, and refuses
// overlaps. An array takes its type and attributes from up to eight files, spread from the first to
// the last, and is opened in the others when a read touches them. Before a file gives a value, its
// coordinates, units and lengths are compared with the others'. An axis in another order is
// aligned, and any other difference is an error that names both files.
absl::StatusOr<Group> OpenDataset(const Location& location, const DatasetOptions& options = {},
                                  const Context& context = Context());
absl::StatusOr<Group> OpenDataset(const std::vector<std::string>& locations,
                                  const DatasetOptions& options = {},
                                  const Context& context = Context());
inline absl::StatusOr<Group> OpenDataset(std::initializer_list<std::string> locations,
                                         const DatasetOptions& options = {},
                                         const Context& context = Context()) {
  return OpenDataset(std::vector(locations), options, context);
}

// The same, of groups that are open.
absl::StatusOr<Group> OpenDataset(const std::vector<Group>& groups,
                                  const DatasetOptions& options = {});

// The ends of a dimension's coordinate, as they are shown to people. Dates are ISO text.
struct CoordinateRange {
  std::string name;
  std::string first;
  std::string last;
};

// Of each coordinate that is not empty. It reads two values of each.
absl::StatusOr<std::vector<CoordinateRange>> ListCoordinateRanges(const Group& group);

}  // namespace ixform
