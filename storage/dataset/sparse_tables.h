// AnnData's tables "obs" and "var", in each of the layouts that it has written.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ixform/storage/dataset/sparse_parts.h"

namespace ixform::internal::csr {

// Its views have rank 1. Text is always of the type "string".
struct Column {
  View values;  // For a categorical, positions in `categories`, or -1.
  std::optional<View> is_missing;
  std::optional<Array> categories;
  bool is_ordered = false;
};

class Table {
 public:
  // Each is nothing if the part has no such table.
  static absl::StatusOr<std::optional<Table>> OfRows(const Part& part);
  static absl::StatusOr<std::optional<Table>> OfColumns(const Part& part);

  // The columns but for the index.
  const std::vector<std::string>& names() const { return names_; }
  const std::string& index_name() const { return index_name_; }

  // Nothing if there is no such column. An empty name is the index.
  absl::StatusOr<std::optional<Column>> Find(const std::string& name) const;

  // Makes `guarded`, if given, a view whose reads fail once the index has other names.
  absl::StatusOr<std::vector<std::string>> ReadIndex(View* guarded = nullptr) const;

 private:
  static absl::StatusOr<std::optional<Table>> Open(const Part& part, const std::string& path,
                                                   Index length);
  Table(Group file, Node node, Index length)
      : file_(std::move(file)), node_(std::move(node)), length_(length) {}

  absl::StatusOr<Column> OpenMember(const Group& group, const std::string& name) const;
  absl::StatusOr<Column> ReadField(const View& records, const std::string& name) const;

  Group file_;
  Node node_;  // Before AnnData 0.7, one array of records.
  Index length_;
  std::vector<std::string> names_;
  std::string index_name_;
};

// The columns end to end, with common categories. One that is absent is missing for its `lengths`.
absl::StatusOr<Column> JoinColumns(const std::vector<std::optional<Column>>& columns,
                                   const std::vector<Index>& lengths);

// A column of "obs" for the rows of a view. NotFound if no file has it.
absl::StatusOr<Column> ObsColumn(const CsrView& view, const std::string& name);

// The values that a column stands for, with "" or NaN for what is missing.
absl::StatusOr<View> Decode(const Column& column);

// table[codes], where the table's last element is for -1. Other codes outside it are DataLoss, and
// so is -1 unless `allows_missing`.
absl::StatusOr<View> LookUp(const View& codes, const Array& table, bool allows_missing);
absl::StatusOr<View> RemakeLookUp(const Recipe& recipe);
inline constexpr std::string_view kLookUpKind = "look_up";

// Carries out a read, given its values in the shape of its domain.
absl::Status Deliver(const Array& values, const Transfer& transfer);

// The array at `path`, or the values of one that has a mask, though none of it may be missing.
absl::StatusOr<View> OpenList(const Group& group, const std::string& path);

// The bytes of a number, or the characters of a text.
std::string_view ElementOf(const Array& array, Index i);

absl::StatusOr<Array> ToTextArray(const std::vector<std::string>& texts);

// Text of any kind, or integers in decimal.
absl::StatusOr<std::vector<std::string>> ToTexts(const Array& array);

}  // namespace ixform::internal::csr
