#include "ixform/storage/sparse.h"

#include <algorithm>
#include <limits>

#include "ixform/storage/dataset/sparse_parts.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/maps.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::csr {
namespace {

absl::StatusOr<View> WithType(const View& view, const DataType& dtype) {
  return view.dtype() == dtype ? view : view.AsType(dtype);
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

}  // namespace

size_t Parts::PartOf(Index row) const {
  return std::ranges::upper_bound(first_rows, row) - first_rows.begin() - 1;
}

std::vector<Index> ListOutputs(const IndexTransform& transform) {
  std::vector<Index> listed(transform.domain()[0].interval.size());
  if (listed.empty()) return listed;
  ForEachOutput(transform.maps()[0], transform.domain(), transform.domain().shape(),
                [&](Index i, Index output) { listed[i] = output; });
  return listed;
}

absl::StatusOr<IndexTransform> SelectList(const Selection& selection, const IndexTransform& from,
                                          std::string_view what) {
  IXFORM_ASSIGN_OR_RETURN(IndexTransform selected, selection.Apply(from));
  if (selected.input_rank() == 0) return Selection().Select(NewAxis()).Apply(selected);
  if (selected.input_rank() == 1) return selected;
  return OutOfRange(what, " are selected by a list, not in the shape ",
                    Tuple(selected.domain().shape()));
}

absl::StatusOr<View> JoinAs(std::vector<View> views, const DataType& dtype) {
  for (View& view : views) {
    IXFORM_ASSIGN_OR_RETURN(view, WithType(view, dtype));
    // Labels that differ would keep them from joining.
    IXFORM_ASSIGN_OR_RETURN(view, view.Apply(Dims(0).Label({""})));
  }
  return views.size() == 1 ? views[0] : Concat(std::move(views));
}

absl::StatusOr<CsrView> JoinParts(std::vector<Part> parts, Index columns) {
  constexpr Index kMostNarrow = std::numeric_limits<int32_t>::max();
  std::vector<View> offsets;
  std::vector<View> indices;
  std::vector<View> values;
  bool is_narrow = columns <= kMostNarrow;
  bool has_stored_columns = true;
  DataType dtype = parts[0].values.dtype();
  for (const Part& part : parts) {
    offsets.push_back(part.offsets);
    indices.push_back(part.indices);
    values.push_back(part.values);
    const DataType& type = part.indices.dtype();
    is_narrow &= type.item_size() < 4 || type == DataType::Of<int32_t>();
    has_stored_columns &= part.column_map == nullptr;
    if (part.values.dtype() != dtype) dtype = ResultType(dtype, part.values.dtype());
  }
  const DataType wide = DataType::Of<int64_t>();
  IXFORM_ASSIGN_OR_RETURN(View all_offsets, JoinAs(std::move(offsets), wide));
  IXFORM_ASSIGN_OR_RETURN(View all_indices,
                          JoinAs(std::move(indices), is_narrow ? DataType::Of<int32_t>() : wide));
  IXFORM_ASSIGN_OR_RETURN(View all_values, JoinAs(std::move(values), dtype));
  std::vector<Index> first_rows = {0};
  std::vector<Index> first_values = {0};
  for (const Part& part : parts) {
    first_rows.push_back(first_rows.back() + part.rows());
    first_values.push_back(first_values.back() + part.indices.shape()[0]);
  }
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain rows, IndexDomain::FromShape({first_rows.back()}));
  return CsrView(
      Unchecked(),
      std::make_shared<const Parts>(Parts{
          std::move(parts), std::move(all_offsets), std::move(all_indices), std::move(all_values),
          columns, has_stored_columns, std::move(first_rows), std::move(first_values)}),
      IndexTransform::Identity(rows));
}

}  // namespace ixform::internal::csr

namespace ixform {

namespace csr = internal::csr;
using internal::DataLoss;
using internal::InvalidArgument;
using internal::NoThrow;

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
  if (values.dtype().kind() > DataType::Kind::kComplex) {
    return InvalidArgument("the values are ", values.dtype().name(), ", but must be numbers");
  }
  if (columns < 0 || columns > kMaxFiniteIndex) {
    return InvalidArgument("the number of columns is ", columns);
  }
  return NoThrow([&]() -> absl::StatusOr<CsrView> {
    csr::Part part{offsets, indices, values, columns};
    for (View* view : {&part.offsets, &part.indices, &part.values}) {
      IXFORM_ASSIGN_OR_RETURN(*view, view->Select(Ellipsis()));
    }
    return csr::JoinParts({std::move(part)}, columns);
  });
}

Index CsrView::columns() const { return parts_->columns; }
const DataType& CsrView::dtype() const { return parts_->values.dtype(); }
bool CsrView::has_stored_columns() const { return parts_->has_stored_columns; }

absl::StatusOr<CsrView> CsrView::Select(const Term& rows) const {
  return Select(Selection().Select(rows));
}

absl::StatusOr<CsrView> CsrView::Select(const Selection& rows) const {
  IXFORM_ASSIGN_OR_RETURN(IndexTransform selected, csr::SelectList(rows, rows_, "rows"));
  return CsrView(internal::Unchecked(), parts_, std::move(selected));
}

absl::StatusOr<CsrView> CsrView::Apply(const IndexTransform& transform) const {
  IXFORM_ASSIGN_OR_RETURN(IndexTransform composed, transform.Then(rows_));
  return CsrView(internal::Unchecked(), parts_, std::move(composed)).Select(Ellipsis());
}

absl::StatusOr<std::vector<View>> CsrView::Locate() const {
  return NoThrow([&]() -> absl::StatusOr<std::vector<View>> {
    // Rows that follow each other in one matrix share all but one of their offsets.
    struct Run {
      Index matrix;
      Index first_row;
      Index count;
    };
    const csr::Parts& stored = *parts_;
    std::vector<Run> runs;
    for (const Index row : csr::ListOutputs(rows_)) {
      if (!runs.empty() && row == runs.back().first_row + runs.back().count &&
          row < stored.first_rows[runs.back().matrix + 1]) {
        ++runs.back().count;
        continue;
      }
      runs.push_back({static_cast<Index>(stored.PartOf(row)), row, 1});
    }
    csr::RangeList needed;
    for (const auto [matrix, first_row, count] : runs)
      needed.Add(first_row + matrix, first_row + matrix + count + 1);
    IXFORM_ASSIGN_OR_RETURN(const View selected, stored.offsets.Select(needed.AsTerm()));
    IXFORM_ASSIGN_OR_RETURN(const Array read, selected.Read());

    IXFORM_ASSIGN_OR_RETURN(const Array result,
                            Array::Allocate(DataType::Of<Index>(), {rows() + 1}));
    const auto* offset = reinterpret_cast<const Index*>(read.data());
    auto* total = reinterpret_cast<Index*>(result.data());
    *total = 0;
    csr::RangeList elements;
    for (const auto [matrix, first_row, count] : runs) {
      const Index base = stored.first_values[matrix];
      const Index end = stored.first_values[matrix + 1] - base;
      for (Index i = 0; i < count; ++i, ++total) {
        if (offset[i] < 0 || offset[i] > offset[i + 1] || offset[i + 1] > end) {
          return DataLoss(stored.list[matrix].offsets.info().location, ": row ",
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
    IXFORM_ASSIGN_OR_RETURN(offsets, csr::WithType(offsets, index_type));
    const Term term = elements.AsTerm();
    IXFORM_ASSIGN_OR_RETURN(const View values, stored.values.Select(term));
    IXFORM_ASSIGN_OR_RETURN(View indices, stored.indices.Select(term));
    IXFORM_ASSIGN_OR_RETURN(indices, csr::WithType(indices, index_type));
    return std::vector<View>{offsets, indices, values};
  });
}

absl::StatusOr<CsrView> ConcatRows(const std::vector<CsrView>& matrices, ColumnJoin join) {
  return NoThrow([&]() -> absl::StatusOr<CsrView> {
    if (matrices.empty()) return InvalidArgument("there is no matrix to join");
    if (matrices.size() == 1) return matrices[0];
    csr::RangeList rows;
    Index first_row = 0;
    for (const CsrView& matrix : matrices) {
      const OutputMap& map = matrix.transform().maps()[0];
      if (map.is_strided() && map.stride() == 1) {
        rows.Add(first_row + map.offset(), first_row + map.offset() + matrix.rows());
      } else {
        for (const Index row : csr::ListOutputs(matrix.transform()))
          rows.Add(first_row + row, first_row + row + 1);
      }
      first_row += matrix.internal_parts().first_rows.back();
    }
    Index columns = 0;
    IXFORM_ASSIGN_OR_RETURN(std::vector<csr::Part> parts, csr::AlignParts(matrices, join, columns));
    IXFORM_ASSIGN_OR_RETURN(const CsrView joined, csr::JoinParts(std::move(parts), columns));
    return joined.Select(rows.AsTerm());
  });
}

}  // namespace ixform
