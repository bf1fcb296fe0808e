// The stored matrices behind a CsrView.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/dataset/sparse_column_map.h"
#include "ixform/storage/sparse.h"

namespace ixform::internal::csr {

// How many files are asked for something at once.
inline constexpr int kFilesAtOnce = 16;

struct Part {
  // For messages.
  const std::string& location() const {
    return file ? file->info().location : offsets.info().location;
  }
  Index rows() const { return offsets.shape()[0] - 1; }

  View offsets;  // They count from this matrix's own first value.
  View indices;
  View values;
  Index stored_columns = 0;
  std::shared_ptr<const ColumnMap> column_map;  // Null if the view has the stored columns.

  std::optional<Group> file;  // The AnnData file that it is in.
  std::string var = "var";    // The path there of the table that describes its columns.
};

// The arrays of the matrices, each kind end to end. Each matrix has one more offset than rows.
struct Parts {
  // The matrix that has a stored row.
  size_t PartOf(Index row) const;

  std::vector<Part> list;
  View offsets;
  View indices;
  View values;
  Index columns;
  bool has_stored_columns;

  // Of each matrix, and then the totals.
  std::vector<Index> first_rows;
  std::vector<Index> first_values;
};

// All the rows of the parts, each of which gives `columns` columns.
absl::StatusOr<CsrView> JoinParts(std::vector<Part> parts, Index columns);

// The parts of `view` with the columns at `chosen`, where -1 is a column of zeros.
std::vector<Part> ChooseColumns(const CsrView& view, const std::vector<Index>& chosen);

// The parts of all the matrices, with their columns matched. Sets `columns` to how many that gives.
absl::StatusOr<std::vector<Part>> AlignParts(std::vector<CsrView> matrices, ColumnJoin join,
                                             Index& columns);

// The outputs of a transform of rank 1, in its order.
std::vector<Index> ListOutputs(const IndexTransform& transform);

// `selection` of a transform of rank 1, where one index gives a list of one. `what` is for
// messages.
absl::StatusOr<IndexTransform> SelectList(const Selection& selection, const IndexTransform& from,
                                          std::string_view what);

// Views of rank 1 end to end, in one type and with no label.
absl::StatusOr<View> JoinAs(std::vector<View> views, const DataType& dtype);

// The offsets that Read would give, found from the indices alone.
absl::StatusOr<std::vector<Index>> CountChosenColumns(const CsrView& view);

// The view that a group of ToGroup() stands for, also after it has been saved.
absl::StatusOr<CsrView> RemakeCsr(const Recipe& recipe);
inline constexpr std::string_view kFormat = "csr";

}  // namespace ixform::internal::csr
