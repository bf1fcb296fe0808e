// Draws which chunks a selection touches, and how much of each it uses.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/resolve/chunk_grid.h"
#include "ixform/transform/index_transform.h"

namespace ixform::cli {

struct Picture {
  struct Axis {
    std::string name;
    Index length = 1;
    Index cells = 1;
    Index chunks_per_cell = 1;
  };

  Axis rows;
  Axis columns;

  // For each cell, by rows: the share of its touched chunks that is selected, or 0 if it has none.
  std::vector<double> usage;
};

// `dimensions` are one or two of the array's. Chunks along its others are summed.
absl::StatusOr<Picture> MakePicture(const IndexTransform& transform, const IndexDomain& array,
                                    const ChunkGrid& grid, absl::Span<const int> dimensions,
                                    Index most_rows, Index most_columns);

std::string ToTerminal(const Picture& picture);
std::string ToSvg(const Picture& picture, const std::string& title);

}  // namespace ixform::cli
