// Makes a sparse view's result from the stored values of its rows.

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "ixform/storage/dataset/sparse_parts.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::csr {
namespace {

// A few columns of many rows take no more memory than this many stored values.
constexpr Index kValuesAtOnce = Index{8} << 20;

absl::Status OutsideColumns(Index columns) {
  return DataLoss("a stored column index is outside the ", columns, " columns of the matrix");
}

bool IsIndexList(const ConstArrayRef& array) {
  return array.shape.size() == 1 &&
         (array.dtype == DataType::Of<int32_t>() || array.dtype == DataType::Of<int64_t>());
}

// Calls `use` with the span of a contiguous list of int32 or int64.
auto WithIndices(const ConstArrayRef& array, auto&& use) {
  const auto as = [&]<typename T>(T /*type*/) {
    return use(absl::MakeConstSpan(reinterpret_cast<const T*>(array.data), array.shape[0]));
  };
  return array.dtype.item_size() == 4 ? as(int32_t{}) : as(int64_t{});
}

template <typename T>
bool AreBelow(absl::Span<const T> values, Index bound) {
  // One that is outside sets the sign bit of itself, or of its distance to the last column. Blocks
  // of a fixed length make compilers use vectors for this, with no instruction that a CPU may lack.
  using Unsigned = std::make_unsigned_t<T>;
  constexpr size_t kBlock = 64;
  const auto last =
      static_cast<Unsigned>(std::min<Index>(bound - 1, std::numeric_limits<T>::max()));
  const auto signs = [last](Unsigned value) { return value | (last - value); };
  Unsigned found = 0;
  for (; values.size() >= kBlock; values.remove_prefix(kBlock)) {
    for (size_t i = 0; i < kBlock; ++i) found |= signs(values.data()[i]);
  }
  for (const T value : values) found |= signs(value);
  return static_cast<T>(found) >= 0;
}

std::vector<Index> Widen(const ConstArrayRef& list) {
  return WithIndices(list, [](auto span) { return std::vector<Index>(span.begin(), span.end()); });
}

template <typename T>
absl::StatusOr<Array> ToArrayOf(const std::vector<Index>& values) {
  IXFORM_ASSIGN_OR_RETURN(Array array, Array::Allocate(DataType::Of<T>(), {std::ssize(values)}));
  std::ranges::transform(values, reinterpret_cast<T*>(array.data()),
                         [](Index value) { return static_cast<T>(value); });
  return array;
}

// Builds the rows of a view, in order, with its columns. Within a row they rise.
class ColumnTaker {
 public:
  explicit ColumnTaker(const CsrView& view)
      : parts_(view.internal_parts()), rows_(ListOutputs(view.transform())) {}

  // Adds the next rows, whose first value is at `offsets[0]`. Without `values` they are counted.
  absl::Status Add(absl::Span<const Index> offsets, const ConstArrayRef& indices,
                   const ConstArrayRef* values) {
    return WithIndices(indices, [&](auto stored) -> absl::Status {
      for (size_t i = 0; i + 1 < offsets.size(); ++i) {
        const Index start = offsets[i] - offsets[0];
        const auto row = stored.subspan(start, offsets[i + 1] - offsets[i]);
        const Part& part = parts_.list[parts_.PartOf(rows_[offsets_.size() - 1])];
        if (!AreBelow(row, part.stored_columns)) {
          return At(OutsideColumns(part.stored_columns), part.location());
        }
        Find(row, part.column_map.get());
        offsets_.push_back(offsets_.back() + std::ssize(found_));
        if (values != nullptr) Keep(values->data + start * values->dtype.item_size());
      }
      return absl::OkStatus();
    });
  }

  std::vector<Index> TakeOffsets() && { return std::move(offsets_); }

  absl::StatusOr<CsrMatrix> Finish() const {
    const bool is_narrow =
        std::max(offsets_.back(), parts_.columns) <= std::numeric_limits<int32_t>::max();
    const auto to_array = is_narrow ? ToArrayOf<int32_t> : ToArrayOf<int64_t>;
    IXFORM_ASSIGN_OR_RETURN(Array offsets, to_array(offsets_));
    IXFORM_ASSIGN_OR_RETURN(Array indices, to_array(indices_));
    IXFORM_ASSIGN_OR_RETURN(Array values,
                            Array::Allocate(parts_.values.dtype(), {offsets_.back()}));
    std::ranges::copy(values_, values.data());
    return CsrMatrix{std::ssize(rows_), parts_.columns, std::move(offsets), std::move(indices),
                     std::move(values)};
  }

 private:
  template <typename T>
  void Find(absl::Span<const T> row, const ColumnMap* map) {
    found_.clear();
    for (Index i = 0; i < std::ssize(row); ++i) {
      if (map == nullptr) {
        found_.emplace_back(row[i], i);
        continue;
      }
      for (const Index column : map->TargetsOf(row[i])) found_.emplace_back(column, i);
    }
  }

  void Keep(const std::byte* row) {
    if (!std::ranges::is_sorted(found_)) std::ranges::sort(found_);
    const Index size = parts_.values.dtype().item_size();
    values_.resize(offsets_.back() * size);
    std::byte* to = values_.data() + std::ssize(indices_) * size;
    for (const auto& [column, position] : found_) {
      indices_.push_back(column);
      std::memcpy(to, row + position * size, size);
      to += size;
    }
  }

  const Parts& parts_;
  const std::vector<Index> rows_;
  std::vector<std::pair<Index, Index>> found_;  // Of one row: a column, and its place in the row.
  std::vector<Index> offsets_ = {0};
  std::vector<Index> indices_;
  std::vector<std::byte> values_;
};

absl::Status TakeInBlocks(const CsrView& view, bool with_values, ColumnTaker& taker) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<View> stored, view.Locate());
  IXFORM_ASSIGN_OR_RETURN(const Array read, stored[0].Read());
  const std::vector<Index> offsets = Widen(read.ref());
  for (auto first = offsets.begin(); first + 1 != offsets.end();) {
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    const auto last = std::upper_bound(first + 2, offsets.end(), *first + kValuesAtOnce) - 1;
    std::vector<View> views;
    for (int which = 1; which <= (with_values ? 2 : 1); ++which) {
      IXFORM_ASSIGN_OR_RETURN(View block, stored[which].Select(Slice(*first, *last)));
      views.push_back(std::move(block));
    }
    IXFORM_ASSIGN_OR_RETURN(const std::vector<Array> arrays, ReadBatch(views));
    const ConstArrayRef values = arrays.back().ref();
    IXFORM_RETURN_IF_ERROR(taker.Add(absl::MakeConstSpan(&*first, last - first + 1),
                                     arrays[0].ref(), with_values ? &values : nullptr));
    first = last;
  }
  return absl::OkStatus();
}

absl::StatusOr<CsrMatrix> ReadChosenColumns(const CsrView& view) {
  ColumnTaker taker(view);
  IXFORM_RETURN_IF_ERROR(TakeInBlocks(view, /*with_values=*/true, taker));
  return taker.Finish();
}

absl::StatusOr<std::optional<CsrMatrix>> AssembleRows(const CsrView& view,
                                                      const ConstArrayRef& offsets,
                                                      const ConstArrayRef& indices,
                                                      const ConstArrayRef& values) {
  const auto mismatch = [] {
    return InvalidArgument("these are not the arrays of the views that Locate gave");
  };
  const auto is_packed = [](const ConstArrayRef& list) {
    return list.shape[0] < 2 || list.byte_strides[0] == list.dtype.item_size();
  };
  if (!IsIndexList(offsets) || !IsIndexList(indices) || offsets.shape[0] != view.rows() + 1 ||
      values.dtype != view.dtype() || values.shape != indices.shape || !is_packed(offsets) ||
      !is_packed(indices) || !is_packed(values)) {
    return mismatch();
  }
  if (view.has_stored_columns()) {
    if (WithIndices(indices, [&](auto all) { return AreBelow(all, view.columns()); })) {
      return std::nullopt;
    }
    return OutsideColumns(view.columns());
  }
  const std::vector<Index> wide = Widen(offsets);
  if (wide[0] != 0 || wide.back() != indices.shape[0] || !std::ranges::is_sorted(wide)) {
    return mismatch();
  }
  ColumnTaker taker(view);
  IXFORM_RETURN_IF_ERROR(taker.Add(wide, indices, &values));
  IXFORM_ASSIGN_OR_RETURN(CsrMatrix matrix, taker.Finish());
  return std::make_optional(std::move(matrix));
}

}  // namespace

absl::StatusOr<std::vector<Index>> CountChosenColumns(const CsrView& view) {
  ColumnTaker taker(view);
  IXFORM_RETURN_IF_ERROR(TakeInBlocks(view, /*with_values=*/false, taker));
  return std::move(taker).TakeOffsets();
}

}  // namespace ixform::internal::csr

namespace ixform {

absl::StatusOr<std::optional<CsrMatrix>> CsrView::Assemble(const ConstArrayRef& offsets,
                                                           const ConstArrayRef& indices,
                                                           const ConstArrayRef& values) const {
  return internal::NoThrow(
      [&] { return internal::csr::AssembleRows(*this, offsets, indices, values); });
}

absl::StatusOr<CsrMatrix> CsrView::Read() const {
  if (!has_stored_columns()) {
    return internal::NoThrow([&] { return internal::csr::ReadChosenColumns(*this); });
  }
  IXFORM_ASSIGN_OR_RETURN(const std::vector<View> views, Locate());
  IXFORM_ASSIGN_OR_RETURN(const std::vector<Array> read, ReadBatch(views));
  IXFORM_RETURN_IF_ERROR(Assemble(read[0].ref(), read[1].ref(), read[2].ref()).status());
  return CsrMatrix{rows(), columns(), read[0], read[1], read[2]};
}

}  // namespace ixform
