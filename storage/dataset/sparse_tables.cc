#include "ixform/storage/dataset/sparse_tables.h"

#include <algorithm>
#include <cstring>

#include "absl/algorithm/container.h"
#include "ixform/storage/base/json_text.h"
#include "ixform/storage/dataset/sparse_guard.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::csr {
namespace {

bool IsOtherText(const DataType& type) {
  return type.kind() == Kind::kBytes || type.kind() == Kind::kFixedBytes ||
         type.kind() == Kind::kFixedUnicode;
}

absl::StatusOr<Array> WithPlainText(const Array& array) {
  if (!IsOtherText(array.dtype())) return array;
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> texts, ToTexts(array));
  return ToTextArray(texts);
}

// Its categories are at `path` in `group`. With no `ordered`, they say that themselves.
absl::StatusOr<Column> Categorical(const View& codes, const Group& group, const std::string& path,
                                   Json ordered = nullptr) {
  IXFORM_ASSIGN_OR_RETURN(const View categories, OpenList(group, path));
  if (!IsInteger(codes.dtype()) || categories.rank() != 1) {
    return InvalidArgument("its codes are not integers, or its categories not a list");
  }
  if (ordered.is_null()) ordered = categories.info().attributes["ordered"];
  IXFORM_ASSIGN_OR_RETURN(const Array stored, categories.Read());
  IXFORM_ASSIGN_OR_RETURN(View guarded,
                          Guard(codes, {group, path, stored, categories.info().version}));
  IXFORM_ASSIGN_OR_RETURN(Array plain, WithPlainText(stored));
  // HDF5 has a boolean attribute as an enumeration.
  return Column{std::move(guarded), {}, std::move(plain), ordered == true || ordered == 1};
}

// Where an older file keeps a column's categories, if it has any.
absl::StatusOr<Column> WithCategoriesAt(const View& values, const Group& group,
                                        const std::string& path) {
  if (!IsInteger(values.dtype())) return Column{values};
  absl::StatusOr<Column> column = Categorical(values, group, path);
  return absl::IsNotFound(column.status()) ? Column{values} : column;
}

}  // namespace

absl::StatusOr<std::optional<Table>> Table::OfRows(const Part& part) {
  return Open(part, "obs", part.rows());
}

absl::StatusOr<std::optional<Table>> Table::OfColumns(const Part& part) {
  return Open(part, part.var, part.stored_columns);
}

absl::StatusOr<std::optional<Table>> Table::Open(const Part& part, const std::string& path,
                                                 Index length) {
  if (!part.file) return std::nullopt;
  absl::StatusOr<Node> node = part.file->Open(path);
  if (absl::IsNotFound(node.status())) return std::nullopt;
  IXFORM_RETURN_IF_ERROR(node.status());
  Table table(*part.file, *std::move(node), length);
  if (const View* records = std::get_if<View>(&table.node_.value)) {
    for (const DataType::Field& field : records->dtype().fields()) {
      table.names_.push_back(field.name);
    }
    if (!table.names_.empty()) table.index_name_ = table.names_[0];
  } else {
    const Attributes& attributes = std::get<Group>(table.node_.value).info().attributes;
    table.index_name_ = ToText(attributes["_index"]);
    // A list of one may have been read as that one.
    const Json& order = attributes["column-order"];
    for (const Json& name : order) {
      if (name.is_string()) table.names_.push_back(name.get<std::string>());
    }
  }
  if (table.index_name_.empty()) {
    return InvalidArgument(part.location(), ": \"", path, "\" is not one of AnnData's tables");
  }
  std::erase(table.names_, table.index_name_);
  return std::make_optional(std::move(table));
}

absl::StatusOr<std::optional<Column>> Table::Find(const std::string& name) const {
  const std::string& stored = name.empty() ? index_name_ : name;
  if (stored != index_name_ && !absl::c_linear_search(names_, stored)) return std::nullopt;
  const auto open = [&]() -> absl::StatusOr<Column> {
    const Group* group = std::get_if<Group>(&node_.value);
    IXFORM_ASSIGN_OR_RETURN(Column column, group != nullptr
                                               ? OpenMember(*group, stored)
                                               : ReadField(std::get<View>(node_.value), stored));
    const RankVector<Index> shape = {length_};
    if (column.values.shape() != shape ||
        (column.is_missing && column.is_missing->shape() != shape)) {
      return DataLoss("its shape is ", Tuple(column.values.shape()), ", but the matrix needs ",
                      length_, " elements");
    }
    if (IsOtherText(column.values.dtype())) {
      IXFORM_ASSIGN_OR_RETURN(const Array stored_texts, column.values.Read());
      IXFORM_ASSIGN_OR_RETURN(const Array texts, WithPlainText(stored_texts));
      IXFORM_ASSIGN_OR_RETURN(column.values, FromArray(texts));
    }
    return column;
  };
  IXFORM_ASSIGN_OR_RETURN(Column column,
                          At(open(), file_.info().location, ": the column \"", stored, "\""));
  return std::make_optional(std::move(column));
}

absl::StatusOr<Column> Table::OpenMember(const Group& group, const std::string& name) const {
  IXFORM_ASSIGN_OR_RETURN(const Node node, group.Open(name));
  if (const View* array = std::get_if<View>(&node.value)) {
    // From 0.8 on, each array says how it is encoded.
    if (array->info().attributes.Find("encoding-type") != nullptr) return Column{*array};
    return WithCategoriesAt(*array, group, "__categories/" + name);
  }
  const auto& parts = std::get<Group>(node.value);
  const std::string encoding = ToText(parts.info().attributes["encoding-type"]);
  if (encoding == "categorical") {
    IXFORM_ASSIGN_OR_RETURN(const View codes, parts.OpenArray("codes"));
    return Categorical(codes, parts, "categories", parts.info().attributes["ordered"]);
  }
  if (!encoding.starts_with("nullable-")) {
    return Unsupported("its \"encoding-type\" is \"", encoding, "\"");
  }
  IXFORM_ASSIGN_OR_RETURN(View values, parts.OpenArray("values"));
  IXFORM_ASSIGN_OR_RETURN(View mask, parts.OpenArray("mask"));
  return Column{std::move(values), std::move(mask)};
}

absl::StatusOr<Column> Table::ReadField(const View& records, const std::string& name) const {
  const DataType::Field& field =
      *std::ranges::find(records.dtype().fields().begin(), records.dtype().fields().end(), name,
                         &DataType::Field::name);
  if (!field.shape.empty() || field.big_endian) {
    return Unsupported("it has several values in a row, or is big-endian");
  }
  IXFORM_ASSIGN_OR_RETURN(const Array all, records.Read());
  IXFORM_ASSIGN_OR_RETURN(const Array values, Array::Allocate(field.dtype, all.shape()));
  IXFORM_RETURN_IF_ERROR(
      CopyArray({field.dtype, all.data() + field.offset, all.ref().shape, all.ref().byte_strides},
                values.ref()));
  IXFORM_ASSIGN_OR_RETURN(const View view, FromArray(values));
  return WithCategoriesAt(view, file_, absl::StrCat("uns/", name, "_categories"));
}

absl::StatusOr<std::vector<std::string>> Table::ReadIndex(View* guarded) const {
  IXFORM_ASSIGN_OR_RETURN(const std::optional<Column> index, Find(""));
  if (!index) return absl::NotFoundError("the table has no index");
  IXFORM_ASSIGN_OR_RETURN(const View view, index->categories ? Decode(*index) : index->values);
  IXFORM_ASSIGN_OR_RETURN(const Array names, view.Read());
  // One that is a field of records, or made of codes, is not stored as a list.
  if (guarded != nullptr && view.info().access != nullptr) {
    const ReadNames read{std::get<Group>(node_.value), index_name_, names, view.info().version};
    IXFORM_ASSIGN_OR_RETURN(*guarded, Guard(*guarded, read));
  }
  return At(ToTexts(names), file_.info().location, ": the index \"", index_name_, "\"");
}

absl::StatusOr<View> OpenList(const Group& group, const std::string& path) {
  IXFORM_ASSIGN_OR_RETURN(const Node node, group.Open(path));
  const Group* nullable = std::get_if<Group>(&node.value);
  return nullable != nullptr ? nullable->OpenArray("values") : node.ToArray();
}

std::string_view ElementOf(const Array& array, Index i) {
  const Index size = array.dtype().item_size();
  const std::byte* element = array.data() + i * size;
  if (array.dtype().is_variable_length()) return Load<std::string_view>(element);
  return {reinterpret_cast<const char*>(element), static_cast<size_t>(size)};
}

absl::StatusOr<Array> ToTextArray(const std::vector<std::string>& texts) {
  IXFORM_ASSIGN_OR_RETURN(const DataType type, DataType::Parse("string"));
  IXFORM_ASSIGN_OR_RETURN(Array array, Array::Allocate(type, {std::ssize(texts)}));
  std::ranges::transform(texts, reinterpret_cast<std::string_view*>(array.data()),
                         [&](const std::string& text) { return array.strings()->Keep(text); });
  return array;
}

absl::StatusOr<std::vector<std::string>> ToTexts(const Array& array) {
  const DataType& type = array.dtype();
  if (type.kind() != Kind::kString && !IsOtherText(type) && !IsInteger(type)) {
    return InvalidArgument("it holds ", type.name(), ", not text");
  }
  std::vector<std::string> texts(array.num_elements());
  const std::byte* element = array.data();
  for (std::string& text : texts) {
    if (type.is_variable_length()) {
      text = Load<std::string_view>(element);
    } else if (IsInteger(type)) {
      text = absl::StrCat(static_cast<Index>(LoadInteger(type, element)));
    } else if (type.kind() == Kind::kFixedBytes) {
      text.assign(reinterpret_cast<const char*>(element), type.item_size());
    } else {
      std::u32string wide(type.item_size() / 4, U'\0');
      std::memcpy(wide.data(), element, type.item_size());
      text = EncodeUtf8(wide);
    }
    if (!type.is_variable_length()) text.resize(text.find_last_not_of('\0') + 1);
    element += type.item_size();
  }
  return texts;
}

}  // namespace ixform::internal::csr
