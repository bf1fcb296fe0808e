// Joins a column of several files' "obs", and makes it follow a sparse view's rows.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ixform/storage/arithmetic.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/dataset/sparse_tables.h"
#include "ixform/storage/element/elementwise.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/full.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::csr {
namespace {

using Columns = std::vector<std::optional<Column>>;

absl::StatusOr<DataType> CommonType(const DataType& a, const DataType& b) {
  if (a == b) return a;
  if (a.kind() <= Kind::kComplex && b.kind() <= Kind::kComplex) return ResultType(a, b);
  return InvalidArgument("it holds ", a.name(), " in one file and ", b.name(), " in another");
}

absl::StatusOr<Array> FromElements(const DataType& type, const std::vector<std::string>& elements) {
  if (type.is_variable_length()) return ToTextArray(elements);
  IXFORM_ASSIGN_OR_RETURN(Array array, Array::Allocate(type, {std::ssize(elements)}));
  char* to = reinterpret_cast<char*>(array.data());
  for (const std::string& element : elements) to = std::ranges::copy(element, to).out;
  return array;
}

// "", NaN, or else zero.
std::string MissingElement(const DataType& type) {
  std::string element(type.is_variable_length() ? 0 : type.item_size(), '\0');
  if (IsReal(type)) StoreReal(type, NAN, reinterpret_cast<std::byte*>(element.data()));
  return element;
}

absl::StatusOr<View> RepeatMissing(const DataType& type, Index length) {
  IXFORM_ASSIGN_OR_RETURN(const Array one, FromElements(type, {MissingElement(type)}));
  IXFORM_ASSIGN_OR_RETURN(const View codes, Full({length}, -1, DataType::Of<int8_t>()));
  return LookUp(codes, one, /*allows_missing=*/true);
}

absl::StatusOr<Column> JoinCategoricals(const Columns& columns, const std::vector<Index>& lengths,
                                        const DataType& type) {
  std::vector<std::string> common;
  absl::flat_hash_map<std::string, int32_t> codes_of;
  std::vector<View> codes;
  bool is_ordered = true;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!columns[i]) {
      IXFORM_ASSIGN_OR_RETURN(View none, Full({lengths[i]}, -1, DataType::Of<int32_t>()));
      codes.push_back(std::move(none));
      continue;
    }
    IXFORM_ASSIGN_OR_RETURN(const View own, FromArray(*columns[i]->categories));
    IXFORM_ASSIGN_OR_RETURN(const View typed, JoinAs({own}, type));
    IXFORM_ASSIGN_OR_RETURN(const Array categories, typed.Read());
    const Index count = categories.num_elements();
    IXFORM_ASSIGN_OR_RETURN(const Array table,
                            Array::Allocate(DataType::Of<int32_t>(), {count + 1}));
    auto* new_codes = reinterpret_cast<int32_t*>(table.data());
    // An order holds for all only if each file has the same.
    is_ordered &= columns[i]->is_ordered && (common.empty() || std::ssize(common) == count);
    for (Index code = 0; code < count; ++code) {
      const auto [place, is_new] = codes_of.try_emplace(ElementOf(categories, code), common.size());
      if (is_new) common.push_back(place->first);
      new_codes[code] = place->second;
      is_ordered &= place->second == code;
    }
    new_codes[count] = -1;
    IXFORM_ASSIGN_OR_RETURN(View renumbered, LookUp(columns[i]->values, table, true));
    codes.push_back(std::move(renumbered));
  }
  IXFORM_ASSIGN_OR_RETURN(View joined, JoinAs(std::move(codes), DataType::Of<int32_t>()));
  IXFORM_ASSIGN_OR_RETURN(Array categories, FromElements(type, common));
  return Column{std::move(joined), {}, std::move(categories), is_ordered};
}

// With zero where a category is missing, unless `is_strict` and the type has no missing value.
absl::StatusOr<View> CategoryValues(const Column& column, bool is_strict) {
  const DataType& type = column.categories->dtype();
  std::vector<std::string> elements;
  elements.reserve(column.categories->num_elements());
  for (Index i = 0; i < column.categories->num_elements(); ++i) {
    elements.emplace_back(ElementOf(*column.categories, i));
  }
  elements.push_back(MissingElement(type));
  IXFORM_ASSIGN_OR_RETURN(const Array table, FromElements(type, elements));
  return LookUp(column.values, table, !is_strict || type.is_variable_length() || IsReal(type));
}

// A column with no categories, and a mask.
absl::StatusOr<Column> Flatten(const std::optional<Column>& column, const DataType& type,
                               Index length) {
  IXFORM_ASSIGN_OR_RETURN(View mask, Full({length}, !column, DataType::Of<bool>()));
  if (column && !column->categories)
    return Column{column->values, column->is_missing.value_or(mask)};
  if (column) {
    IXFORM_ASSIGN_OR_RETURN(mask, column->values < 0);
  }
  IXFORM_ASSIGN_OR_RETURN(View values, column ? CategoryValues(*column, /*is_strict=*/false)
                                              : RepeatMissing(type, length));
  return Column{std::move(values), std::move(mask)};
}

Json ToJsonList(const Array& array) {
  Json list = Json::array();
  const DataType& type = array.dtype();
  for (Index i = 0; i < array.num_elements(); ++i) {
    const std::byte* element = array.data() + i * type.item_size();
    if (type.is_variable_length()) {
      list.push_back(ElementOf(array, i));
    } else if (IsReal(type)) {
      list.push_back(LoadReal(type, element));
    } else if (type.kind() == Kind::kBool) {
      list.push_back(LoadInteger(type, element) != 0);
    } else {
      list.push_back(static_cast<Index>(LoadInteger(type, element)));
    }
  }
  return list;
}

// Integers that may be missing become float64, which must not round them.
absl::Status CheckFitsFloat(const Column& column) {
  const View& values = column.values;
  if (!column.is_missing || !IsInteger(values.dtype()) || values.dtype().item_size() < 8 ||
      values.domain().empty()) {
    return absl::OkStatus();
  }
  IXFORM_ASSIGN_OR_RETURN(const View reals, values.AsType(DataType::Of<double>()));
  IXFORM_ASSIGN_OR_RETURN(const View are_large, (reals >= 0x1p53) | (reals <= -0x1p53));
  IXFORM_ASSIGN_OR_RETURN(const View any, are_large.Any());
  IXFORM_ASSIGN_OR_RETURN(const Array found, any.Read());
  if (*found.data() == std::byte{0}) return absl::OkStatus();
  return InvalidArgument("it may have missing values, but float64 would round its integers; the ",
                         "view's group has them as \"values\" and \"mask\" under \"obs\"");
}

// Calls `use` for each part that has a table of its rows, several at once.
absl::Status ForEachObs(const CsrView& view,
                        absl::FunctionRef<absl::Status(Index, const Table&)> use) {
  const std::vector<Part>& parts = view.internal_parts().list;
  return ParallelFor(std::ssize(parts), kFilesAtOnce, [&](Index i) -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(const std::optional<Table> table, Table::OfRows(parts[i]));
    return table ? use(i, *table) : absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<Column> JoinColumns(const Columns& columns, const std::vector<Index>& lengths) {
  std::optional<DataType> type;
  bool are_categorical = true;
  bool may_be_missing = false;
  for (const std::optional<Column>& column : columns) {
    may_be_missing |= !column || column->is_missing || column->categories;
    if (!column) continue;
    are_categorical &= column->categories.has_value();
    const DataType& own = column->categories ? column->categories->dtype() : column->values.dtype();
    IXFORM_ASSIGN_OR_RETURN(type, CommonType(type.value_or(own), own));
  }
  if (!type) return absl::NotFoundError("no file has it");
  if (columns.size() == 1) return *columns[0];
  if (are_categorical) return JoinCategoricals(columns, lengths, *type);
  std::vector<View> values;
  std::vector<View> masks;
  for (size_t i = 0; i < columns.size(); ++i) {
    IXFORM_ASSIGN_OR_RETURN(const Column flat, Flatten(columns[i], *type, lengths[i]));
    values.push_back(flat.values);
    masks.push_back(*flat.is_missing);
  }
  IXFORM_ASSIGN_OR_RETURN(View joined, JoinAs(std::move(values), *type));
  if (!may_be_missing) return Column{std::move(joined)};
  IXFORM_ASSIGN_OR_RETURN(View mask, JoinAs(std::move(masks), DataType::Of<bool>()));
  return Column{std::move(joined), std::move(mask)};
}

absl::StatusOr<Column> ObsColumn(const CsrView& view, const std::string& name) {
  std::vector<Index> lengths;
  for (const Part& part : view.internal_parts().list) lengths.push_back(part.rows());
  Columns columns(lengths.size());
  IXFORM_RETURN_IF_ERROR(ForEachObs(view, [&](Index i, const Table& table) -> absl::Status {
    IXFORM_ASSIGN_OR_RETURN(columns[i], table.Find(name));
    return absl::OkStatus();
  }));
  IXFORM_ASSIGN_OR_RETURN(Column column,
                          At(JoinColumns(columns, lengths), "the column \"", name, "\" of obs"));
  IXFORM_ASSIGN_OR_RETURN(column.values, column.values.Apply(view.transform()));
  if (column.is_missing) {
    IXFORM_ASSIGN_OR_RETURN(column.is_missing, column.is_missing->Apply(view.transform()));
  }
  return column;
}

absl::StatusOr<View> Decode(const Column& column) {
  if (column.categories) return CategoryValues(column, /*is_strict=*/true);
  // Text that is missing is stored as "".
  if (!column.is_missing || column.values.dtype().is_variable_length()) return column.values;
  const DataType type =
      IsReal(column.values.dtype()) ? column.values.dtype() : DataType::Of<double>();
  return Where(*column.is_missing, std::nan(""), JoinAs({column.values}, type));
}

}  // namespace ixform::internal::csr

namespace ixform {

absl::StatusOr<View> CsrView::Obs(const std::string& name) const {
  return internal::NoThrow([&]() -> absl::StatusOr<View> {
    IXFORM_ASSIGN_OR_RETURN(const auto column, internal::csr::ObsColumn(*this, name));
    IXFORM_RETURN_IF_ERROR(
        internal::At(internal::csr::CheckFitsFloat(column), "the column \"", name, "\" of obs"));
    return internal::csr::Decode(column);
  });
}

absl::StatusOr<View> CsrView::ObsCodes(const std::string& name) const {
  return internal::NoThrow([&]() -> absl::StatusOr<View> {
    IXFORM_ASSIGN_OR_RETURN(const auto column, internal::csr::ObsColumn(*this, name));
    if (!column.categories) {
      return internal::InvalidArgument("the column \"", name,
                                       "\" of obs is not categorical in every file that has it");
    }
    SourceInfo info = internal::DeriveInfo(column.values, "codes");
    info.attributes = internal::Json{{"categories", internal::csr::ToJsonList(*column.categories)},
                                     {"ordered", column.is_ordered}};
    return internal::Relabel(column.values, std::move(info));
  });
}

absl::StatusOr<std::vector<std::string>> CsrView::ListObs() const {
  return internal::NoThrow([&]() -> absl::StatusOr<std::vector<std::string>> {
    std::vector<std::vector<std::string>> lists(parts_->list.size());
    IXFORM_RETURN_IF_ERROR(internal::csr::ForEachObs(*this, [&](Index i, const auto& table) {
      lists[i] = table.names();
      return absl::OkStatus();
    }));
    std::vector<std::string> names;
    absl::flat_hash_set<std::string_view> seen;
    for (const std::vector<std::string>& list : lists) {
      for (const std::string& name : list) {
        if (seen.insert(name).second) names.push_back(name);
      }
    }
    return names;
  });
}

}  // namespace ixform
