// A sparse matrix that is stored by rows as AnnData stores it, in Zarr or HDF5.
//
//   absl::StatusOr<CsrView> cells = OpenCsr("atlas/*.h5ad");
//   absl::StatusOr<CsrView> markers = cells->SelectNamedColumns({"CD4", "CD8A"});
//   absl::StatusOr<CsrMatrix> batch = markers->Select(Indices({70, 2, 31}))->Read();
//
// Like a View, a CsrView is lazy, immutable, cheap to copy and safe to share between threads.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/create.h"
#include "ixform/storage/node.h"
#include "ixform/storage/view.h"

namespace ixform {
namespace internal::csr {
struct Parts;
}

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

  CsrView(internal::Unchecked, std::shared_ptr<const internal::csr::Parts> parts,
          IndexTransform rows)
      : parts_(std::move(parts)), rows_(std::move(rows)) {}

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

  // Takes columns in the same ways, or by their names, which it reads. A read still fetches the
  // whole of each row.
  absl::StatusOr<CsrView> SelectColumns(const Term& columns) const;
  absl::StatusOr<CsrView> SelectNamedColumns(const std::vector<std::string>& names) const;

  // Reads the index of AnnData's "var". NotFound if the matrix is not in such a file.
  absl::StatusOr<std::vector<std::string>> ReadColumnNames() const;

  // A column of AnnData's "obs", with one element for each row of this view. It reads only the
  // categories, and gives their values. What is missing, as in a file that lacks the column, is ""
  // or NaN, so that integers which may be missing are float64; those of 64 bits are read, to refuse
  // any that this would round. An empty name gives the rows' names.
  absl::StatusOr<View> Obs(const std::string& name) const;

  // For a categorical column, each row's position in the attribute "categories", which are those of
  // all the files together, or -1.
  absl::StatusOr<View> ObsCodes(const std::string& name) const;

  // The names of the columns of "obs", in any of the files.
  absl::StatusOr<std::vector<std::string>> ListObs() const;

  // Offsets that decrease or pass the end, and indices that are outside the columns, are DataLoss.
  // Each chunk is decoded once, except that columns are taken from 8 million values at a time.
  absl::StatusOr<CsrMatrix> Read() const;

  // The two halves of Read, for those who read the arrays themselves, such as with others in one
  // batch. Locate reads the rows' offsets, and returns views of their offsets, indices and values
  // as stored. Assemble checks what was read from those, in C order, and takes this view's columns.
  // It returns nothing if the arrays are the result as they are.
  absl::StatusOr<std::vector<View>> Locate() const;
  absl::StatusOr<std::optional<CsrMatrix>> Assemble(const ConstArrayRef& offsets,
                                                    const ConstArrayRef& indices,
                                                    const ConstArrayRef& values) const;
  bool has_stored_columns() const;

  // A read-only group in AnnData's layout, with "X", "obs" and "var". OpenCsr gives this view back.
  Group ToGroup() const;

  const internal::csr::Parts& internal_parts() const { return *parts_; }

 private:
  std::shared_ptr<const internal::csr::Parts> parts_;
  IndexTransform rows_;
};

// What becomes of files that do not have the same set of column names.
enum class ColumnJoin : std::uint8_t {
  kSame,   // They are refused.
  kInner,  // The result has the names that all have.
  kOuter,  // It has those that any has, with zeros where a file lacks one.
};

// Opens a group that has the arrays "indptr", "indices" and "data", or else the "X" of an AnnData
// file. It reads no chunk. The matches of a pattern are joined by ConcatRows.
absl::StatusOr<CsrView> OpenCsr(const Group& group);
absl::StatusOr<CsrView> OpenCsr(const Location& location, const Context& context = Context());

// The matrices at several locations or patterns, opened side by side.
absl::StatusOr<std::vector<CsrView>> OpenEachCsr(const std::vector<std::string>& locations,
                                                 const Context& context = Context());

// Joins matrices, in the type that NumPy would give their values. It reads the names of the
// columns, and puts them in the first matrix's order. Without names the widths must be equal. A
// read reaches only the matrices that it touches.
absl::StatusOr<CsrView> ConcatRows(const std::vector<CsrView>& matrices,
                                   ColumnJoin join = ColumnJoin::kSame);

// Stores ToGroup() as Zarr that AnnData reads. The values' dimension has the label "nonzero". It
// overwrites a group only if it replaces every array there, and reads from none.
absl::StatusOr<CsrView> Copy(const CsrView& source, const Location& location,
                             const CopyOptions& options = {}, const Context& context = Context());

// Lets a context open saved sparse views, and saved views of their "obs".
void AddSparseKinds(Context& context);

}  // namespace ixform
