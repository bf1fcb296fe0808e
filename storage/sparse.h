// Rows of a sparse matrix that is stored as AnnData stores it, in Zarr or HDF5.
//
//   absl::StatusOr<CsrView> cells = OpenCsr("cells.zarr/X");
//   absl::StatusOr<CsrMatrix> batch = cells->Select(Indices({70, 2, 31}))->Read();
//
// Like a View, a CsrView is lazy, immutable, cheap to copy and safe to share between threads.

#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/node.h"
#include "ixform/storage/view.h"

namespace ixform {

// Row i has the values from offsets[i] up to offsets[i + 1], in the columns that `indices` gives at
// the same positions. `offsets` and `indices` are both int32 or both int64.
struct CsrMatrix {
  Index rows = 0;
  Index columns = 0;
  Array offsets;
  Array indices;
  Array values;
};

class CsrView {
 public:
  // From three views of rank 1, as in CsrMatrix, with integers of any type.
  static absl::StatusOr<CsrView> FromViews(const View& offsets, const View& indices,
                                           const View& values, Index columns);

  Index rows() const { return rows_.domain()[0].interval.size(); }
  Index columns() const;
  const DataType& dtype() const;

  // From its rows to the stored rows.
  const IndexTransform& transform() const { return rows_; }

  // Takes rows by a slice, a list in any order, or a mask. One index gives a matrix of one row.
  absl::StatusOr<CsrView> Select(const Term& rows) const;
  absl::StatusOr<CsrView> Select(const Selection& rows) const;

  // The outputs of `transform` are rows of this view.
  absl::StatusOr<CsrView> Apply(const IndexTransform& transform) const;

  // Each chunk is decoded once. Offsets that decrease or pass the end, and indices that are outside
  // the columns, are DataLoss.
  absl::StatusOr<CsrMatrix> Read() const;

  // The two halves of Read, for those who read the arrays themselves, such as with others in one
  // batch. Locate reads the rows' offsets, and returns views of the result's offsets, indices and
  // values. Assemble checks the three arrays that were read from those.
  absl::StatusOr<std::vector<View>> Locate() const;
  absl::StatusOr<CsrMatrix> Assemble(std::vector<Array> arrays) const;

  // The views that it was made from: offsets, indices and values of each matrix in turn.
  const std::vector<View>& members() const;

 private:
  struct Stored;
  friend absl::StatusOr<CsrView> ConcatRows(const std::vector<CsrView>& matrices);

  CsrView(std::shared_ptr<const Stored> stored, IndexTransform rows)
      : stored_(std::move(stored)), rows_(std::move(rows)) {}

  static absl::StatusOr<CsrView> Join(std::vector<View> members, Index columns);

  std::shared_ptr<const Stored> stored_;
  IndexTransform rows_;
};

// Opens a group that has the arrays "indptr", "indices" and "data", or else the "X" of an AnnData
// file. It reads no chunk.
absl::StatusOr<CsrView> OpenCsr(const Group& group);
absl::StatusOr<CsrView> OpenCsr(std::string_view location, const Context& context = Context());

// Joins matrices of one type that have as many columns. A read reaches only those that it touches.
absl::StatusOr<CsrView> ConcatRows(const std::vector<CsrView>& matrices);

namespace internal {
// For the indices of a CsrMatrix.
absl::Status CheckColumns(const ConstArrayRef& indices, Index columns);
}  // namespace internal

}  // namespace ixform
