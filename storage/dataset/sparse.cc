#include "ixform/storage/sparse.h"

#include <algorithm>
#include <limits>

#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

using internal::DataLoss;
using internal::InvalidArgument;
using internal::NoThrow;

// The matrices' arrays, each kind end to end. Every matrix has one more offset than rows, and its
// offsets count from its own first value.
struct CsrView::Stored {
  std::vector<View> members;
  View offsets;
  View indices;
  View values;
  Index columns;

  // Of each matrix, and then the totals.
  std::vector<Index> first_rows;
  std::vector<Index> first_values;
};

namespace {

constexpr size_t kArraysEach = 3;

absl::StatusOr<View> WithType(const View& view, const DataType& dtype) {
  return view.dtype() == dtype ? view : view.AsType(dtype);
}

// One of the three arrays of every matrix, joined.
absl::StatusOr<View> JoinEach(const std::vector<View>& members, size_t which,
                              const DataType& dtype) {
  std::vector<View> views;
  for (size_t i = which; i < members.size(); i += kArraysEach) {
    IXFORM_ASSIGN_OR_RETURN(const View typed, WithType(members[i], dtype));
    // Labels that differ would keep them from joining.
    IXFORM_ASSIGN_OR_RETURN(View unlabelled, typed.Apply(Dims(0).Label({""})));
    views.push_back(std::move(unlabelled));
  }
  return views.size() == 1 ? views[0] : Concat(std::move(views));
}

// The stored rows that `rows` selects, in its order.
std::vector<Index> ListRows(const IndexTransform& rows) {
  std::vector<Index> listed(rows.domain()[0].interval.size());
  if (listed.empty()) return listed;
  internal::ForEachOutput(rows.maps()[0], rows.domain(), rows.domain().shape(),
                          [&](Index i, Index row) { listed[i] = row; });
  return listed;
}

// Ranges in order, where one that starts at the end of the last only makes that longer.
struct RangeList {
  void Add(Index start, Index stop) {
    if (start == stop) return;
    if (!stops.empty() && stops.back() == start) {
      stops.back() = stop;
    } else {
      starts.push_back(start);
      stops.push_back(stop);
    }
  }

  Term AsTerm() const {
    return starts.size() == 1 ? Term(Slice(starts[0], stops[0])) : Ranges(starts, stops);
  }

  std::vector<Index> starts;
  std::vector<Index> stops;
};

template <typename T>
bool AreBelow(const T* values, Index count, Index bound) {
  // As unsigned, a negative one is larger than any bound.
  std::make_unsigned_t<T> largest = 0;
  for (Index i = 0; i < count; ++i)
    largest = std::max(largest, static_cast<std::make_unsigned_t<T>>(values[i]));
  return count == 0 || (largest <= std::numeric_limits<T>::max() && std::cmp_less(largest, bound));
}

}  // namespace

absl::StatusOr<CsrView> CsrView::FromViews(const View& offsets, const View& indices,
                                           const View& values, Index columns) {
  if (offsets.rank() != 1 || indices.rank() != 1 || indices.shape() != values.shape() ||
      offsets.domain().empty()) {
    return InvalidArgument("offsets of shape ", internal::Tuple(offsets.shape()), ", indices of ",
                           internal::Tuple(indices.shape()), " and values of ",
                           internal::Tuple(values.shape()), " are not a CSR matrix");
  }
  if (!internal::IsInteger(offsets.dtype()) || !internal::IsInteger(indices.dtype())) {
    return InvalidArgument("the offsets are ", offsets.dtype().name(), " and the indices ",
                           indices.dtype().name(), ", but both must be integers");
  }
  if (columns < 0) return InvalidArgument("the number of columns is ", columns);
  return NoThrow([&]() -> absl::StatusOr<CsrView> {
    std::vector<View> members;
    for (const View& view : {offsets, indices, values}) {
      IXFORM_ASSIGN_OR_RETURN(View from_zero, view.Select(Ellipsis()));
      members.push_back(std::move(from_zero));
    }
    return Join(std::move(members), columns);
  });
}

absl::StatusOr<CsrView> CsrView::Join(std::vector<View> members, Index columns) {
  std::vector<Index> first_rows = {0};
  std::vector<Index> first_values = {0};
  bool is_narrow = columns <= std::numeric_limits<int32_t>::max();
  for (size_t i = 1; i < members.size(); i += kArraysEach) {
    const DataType& type = members[i].dtype();
    is_narrow &= type.item_size() < 4 || type == DataType::Of<int32_t>();
  }
  IXFORM_ASSIGN_OR_RETURN(View offsets, JoinEach(members, 0, DataType::Of<int64_t>()));
  IXFORM_ASSIGN_OR_RETURN(
      View indices,
      JoinEach(members, 1, is_narrow ? DataType::Of<int32_t>() : DataType::Of<int64_t>()));
  IXFORM_ASSIGN_OR_RETURN(View values, JoinEach(members, 2, members[2].dtype()));
  for (size_t i = 0; i < members.size(); i += kArraysEach) {
    first_rows.push_back(first_rows.back() + members[i].shape()[0] - 1);
    first_values.push_back(first_values.back() + members[i + 1].shape()[0]);
  }
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain rows, IndexDomain::FromShape({first_rows.back()}));
  return CsrView(std::make_shared<const Stored>(Stored{
                     std::move(members), std::move(offsets), std::move(indices), std::move(values),
                     columns, std::move(first_rows), std::move(first_values)}),
                 IndexTransform::Identity(rows));
}

Index CsrView::columns() const { return stored_->columns; }
const DataType& CsrView::dtype() const { return stored_->values.dtype(); }
const std::vector<View>& CsrView::members() const { return stored_->members; }

absl::StatusOr<CsrView> CsrView::Select(const Term& rows) const {
  return Select(Selection().Select(rows));
}

absl::StatusOr<CsrView> CsrView::Select(const Selection& rows) const {
  IXFORM_ASSIGN_OR_RETURN(IndexTransform selected, rows.Apply(rows_));
  if (selected.input_rank() == 0) {
    IXFORM_ASSIGN_OR_RETURN(selected, Selection().Select(NewAxis()).Apply(selected));
  }
  if (selected.input_rank() != 1) {
    return internal::OutOfRange("rows are selected by a list, not in the shape ",
                                internal::Tuple(selected.domain().shape()));
  }
  return CsrView(stored_, std::move(selected));
}

absl::StatusOr<CsrView> CsrView::Apply(const IndexTransform& transform) const {
  IXFORM_ASSIGN_OR_RETURN(IndexTransform composed, transform.Then(rows_));
  return CsrView(stored_, std::move(composed)).Select(Ellipsis());
}

absl::StatusOr<std::vector<View>> CsrView::Locate() const {
  return NoThrow([&]() -> absl::StatusOr<std::vector<View>> {
    // Rows that follow each other in one matrix share all but one of their offsets.
    struct Run {
      Index matrix;
      Index first_row;
      Index count;
    };
    const Stored& stored = *stored_;
    std::vector<Run> runs;
    for (const Index row : ListRows(rows_)) {
      if (!runs.empty() && row == runs.back().first_row + runs.back().count &&
          row < stored.first_rows[runs.back().matrix + 1]) {
        ++runs.back().count;
        continue;
      }
      const auto after = std::ranges::upper_bound(stored.first_rows, row);
      runs.push_back({after - stored.first_rows.begin() - 1, row, 1});
    }
    RangeList needed;
    for (const auto [matrix, first_row, count] : runs)
      needed.Add(first_row + matrix, first_row + matrix + count + 1);
    IXFORM_ASSIGN_OR_RETURN(const View selected, stored.offsets.Select(needed.AsTerm()));
    IXFORM_ASSIGN_OR_RETURN(const Array read, selected.Read());

    IXFORM_ASSIGN_OR_RETURN(const Array result,
                            Array::Allocate(DataType::Of<Index>(), {rows() + 1}));
    const auto* offset = reinterpret_cast<const Index*>(read.data());
    auto* total = reinterpret_cast<Index*>(result.data());
    *total = 0;
    RangeList elements;
    for (const auto [matrix, first_row, count] : runs) {
      const Index base = stored.first_values[matrix];
      const Index end = stored.first_values[matrix + 1] - base;
      for (Index i = 0; i < count; ++i, ++total) {
        if (offset[i] < 0 || offset[i] > offset[i + 1] || offset[i + 1] > end) {
          return DataLoss(stored.members[kArraysEach * matrix].info().location, ": row ",
                          first_row + i - stored.first_rows[matrix], " has the offsets ", offset[i],
                          " and ", offset[i + 1], ", but they must rise from 0 to at most ", end);
        }
        if (__builtin_add_overflow(total[0], offset[i + 1] - offset[i], &total[1]))
          return internal::TooLarge("the rows have too many values");
      }
      elements.Add(base + offset[0], base + offset[count]);
      offset += count + 1;
    }
    const DataType index_type = *total <= std::numeric_limits<int32_t>::max()
                                    ? stored.indices.dtype()
                                    : DataType::Of<int64_t>();
    IXFORM_ASSIGN_OR_RETURN(View offsets, FromArray(result));
    IXFORM_ASSIGN_OR_RETURN(offsets, WithType(offsets, index_type));
    const Term term = elements.AsTerm();
    IXFORM_ASSIGN_OR_RETURN(const View values, stored.values.Select(term));
    IXFORM_ASSIGN_OR_RETURN(View indices, stored.indices.Select(term));
    IXFORM_ASSIGN_OR_RETURN(indices, WithType(indices, index_type));
    return std::vector<View>{offsets, indices, values};
  });
}

absl::StatusOr<CsrMatrix> CsrView::Assemble(std::vector<Array> arrays) const {
  if (arrays.size() != kArraysEach || arrays[0].num_elements() != rows() + 1 ||
      arrays[1].shape() != arrays[2].shape())
    return InvalidArgument("these are not the arrays of the views that Locate gave");
  IXFORM_RETURN_IF_ERROR(internal::CheckColumns(arrays[1].ref(), columns()));
  return CsrMatrix{rows(), columns(), std::move(arrays[0]), std::move(arrays[1]),
                   std::move(arrays[2])};
}

absl::StatusOr<CsrMatrix> CsrView::Read() const {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<View> views, Locate());
  IXFORM_ASSIGN_OR_RETURN(std::vector<Array> arrays, ReadBatch(views));
  return Assemble(std::move(arrays));
}

absl::StatusOr<CsrView> ConcatRows(const std::vector<CsrView>& matrices) {
  return NoThrow([&]() -> absl::StatusOr<CsrView> {
    if (matrices.empty()) return InvalidArgument("there is no matrix to join");
    std::vector<View> members;
    RangeList rows;
    Index first_row = 0;
    for (size_t i = 0; i < matrices.size(); ++i) {
      const CsrView& matrix = matrices[i];
      if (matrix.columns() != matrices[0].columns() || matrix.dtype() != matrices[0].dtype()) {
        return InvalidArgument("matrix ", i, " has ", matrix.columns(), " columns of ",
                               matrix.dtype().name(), ", not ", matrices[0].columns(), " of ",
                               matrices[0].dtype().name());
      }
      members.insert(members.end(), matrix.members().begin(), matrix.members().end());
      const Index stored_rows = matrix.stored_->first_rows.back();
      const OutputMap& map = matrix.rows_.maps()[0];
      if (map.is_strided() && map.stride() == 1) {
        rows.Add(first_row + map.offset(), first_row + map.offset() + matrix.rows());
      } else {
        for (const Index row : ListRows(matrix.rows_))
          rows.Add(first_row + row, first_row + row + 1);
      }
      first_row += stored_rows;
    }
    IXFORM_ASSIGN_OR_RETURN(const CsrView joined,
                            CsrView::Join(std::move(members), matrices[0].columns()));
    return joined.Select(rows.AsTerm());
  });
}

absl::Status internal::CheckColumns(const ConstArrayRef& indices, Index columns) {
  const Index count = SaturatingProduct(indices.shape);
  const auto are_below = [&]<typename T>(T /*type*/) {
    return indices.dtype == DataType::Of<T>() &&
           AreBelow(reinterpret_cast<const T*>(indices.data), count, columns);
  };
  if (are_below(int32_t{}) || are_below(int64_t{}) || are_below(int16_t{})) return absl::OkStatus();
  return DataLoss("a stored column index is outside the ", columns, " columns of the matrix");
}

}  // namespace ixform
