// Reads sparse rows into an Eigen sparse matrix.
//
//   Eigen::SparseMatrix<float, Eigen::RowMajor> batch;
//   absl::Status status = ReadInto(*cells->Select(Slice(0, 1024)), batch);

#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "Eigen/SparseCore"
#include "absl/status/status.h"
#include "ixform/storage/sparse.h"

namespace ixform {
namespace internal {

// The offsets, indices and values, where possible without reading them into arrays first.
inline absl::StatusOr<std::vector<View>> ViewsOfResult(const CsrView& view) {
  if (view.has_stored_columns()) return view.Locate();
  const absl::StatusOr<CsrMatrix> read = view.Read();
  if (!read.ok()) return read.status();
  std::vector<View> views;
  for (const Array* array : {&read->offsets, &read->indices, &read->values}) {
    absl::StatusOr<View> in_memory = FromArray(*array);
    if (!in_memory.ok()) return in_memory.status();
    views.push_back(*std::move(in_memory));
  }
  return views;
}

// Eigen needs each row's columns to increase, which a stored matrix need not promise.
template <typename Matrix>
void SortAndSumColumns(Matrix& matrix) {
  const auto* offsets = matrix.outerIndexPtr();
  const auto* indices = matrix.innerIndexPtr();
  bool is_sorted = true;
  for (Eigen::Index row = 0; row < matrix.rows(); ++row) {
    const auto* end = indices + offsets[row + 1];
    is_sorted &= std::adjacent_find(indices + offsets[row], end, std::greater_equal()) == end;
  }
  if (is_sorted) return;
  using StorageIndex = typename Matrix::StorageIndex;
  std::vector<Eigen::Triplet<typename Matrix::Scalar, StorageIndex>> entries;
  entries.reserve(matrix.nonZeros());
  for (StorageIndex row = 0; row < matrix.rows(); ++row) {
    for (StorageIndex i = offsets[row]; i < offsets[row + 1]; ++i)
      entries.emplace_back(row, indices[i], matrix.valuePtr()[i]);
  }
  matrix.setFromTriplets(entries.begin(), entries.end());
}

}  // namespace internal

// Resizes `matrix`, and leaves it as it was after an error. A stored number that its types cannot
// hold exactly is an error. Values that share a row and a column are added, as in SciPy.
template <typename Scalar, int kOptions, typename StorageIndex>
absl::Status ReadInto(const CsrView& view,
                      Eigen::SparseMatrix<Scalar, kOptions, StorageIndex>& matrix) {
  const absl::StatusOr<std::vector<View>> parts = internal::ViewsOfResult(view);
  if (!parts.ok()) return parts.status();
  const Index count = (*parts)[2].shape()[0];
  if (std::max({count, view.rows(), view.columns()}) >= std::numeric_limits<StorageIndex>::max())
    return absl::InvalidArgumentError("the matrix is too large for its type of index");
  try {
    Eigen::SparseMatrix<Scalar, Eigen::RowMajor, StorageIndex> rows(view.rows(), view.columns());
    rows.resizeNonZeros(count);
    absl::Status status =
        (*parts)[0].ReadInto(absl::MakeSpan(rows.outerIndexPtr(), view.rows() + 1));
    if (status.ok()) status = (*parts)[1].ReadInto(absl::MakeSpan(rows.innerIndexPtr(), count));
    if (status.ok()) status = (*parts)[2].ReadInto(absl::MakeSpan(rows.valuePtr(), count));
    if (!status.ok()) return status;
    const auto is_outside = [&view](StorageIndex i) { return i < 0 || i >= view.columns(); };
    if (std::any_of(rows.innerIndexPtr(), rows.innerIndexPtr() + count, is_outside)) {
      return absl::DataLossError("a stored column index is outside the " +
                                 std::to_string(view.columns()) + " columns of the matrix");
    }
    internal::SortAndSumColumns(rows);
    if constexpr ((kOptions & Eigen::RowMajorBit) != 0) {
      matrix.swap(rows);
    } else {
      matrix = rows;
    }
    return absl::OkStatus();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  }
}

}  // namespace ixform
