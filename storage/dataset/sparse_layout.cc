#include "ixform/storage/dataset/sparse_layout.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <map>

#include "absl/strings/str_split.h"
#include "ixform/storage/dataset/sparse_tables.h"
#include "ixform/storage/element/numbers.h"
#include "ixform/storage/view/derived.h"
#include "ixform/storage/view/full.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::csr {
namespace {

using Members = std::map<std::string, Node>;

class FixedGroup : public GroupSource {
 public:
  FixedGroup(const Json& attributes, Members members)
      : info_{.format = "memory", .attributes = attributes}, members_(std::move(members)) {}

  const GroupInfo& info() const override { return info_; }

  absl::StatusOr<std::vector<std::string>> ListMembers() const override {
    std::vector<std::string> names;
    for (const auto& [name, node] : members_) names.push_back(name);
    return names;
  }

  absl::StatusOr<Node> Open(const std::string& path) const override {
    return OpenBelow(path, [this](const std::string& name) -> absl::StatusOr<Node> {
      const auto found = members_.find(name);
      if (found != members_.end()) return found->second;
      return Error(absl::StatusCode::kNotFound, "the group has no member \"", name, "\"");
    });
  }

 private:
  const GroupInfo info_;
  const Members members_;
};

Json Encoded(std::string_view type, std::string_view version, Json more = Json::object()) {
  more["encoding-type"] = type;
  more["encoding-version"] = version;
  return more;
}

Group MakeGroup(const Json& attributes, Members members) {
  return Group(std::make_shared<FixedGroup>(attributes, std::move(members)));
}

absl::Status AddArray(const std::string& name, const absl::StatusOr<View>& view, Members& members,
                      const std::string& label = "") {
  IXFORM_RETURN_IF_ERROR(view.status());
  IXFORM_ASSIGN_OR_RETURN(const View labelled, view->Apply(Dims(0).Label({label})));
  SourceInfo info = DeriveInfo(labelled, "anndata");
  info.attributes = Encoded(view->dtype().is_variable_length() ? "string-array" : "array", "0.2.0");
  members.emplace(name, Node{Relabel(labelled, std::move(info))});
  return absl::OkStatus();
}

// The indices or the values of a view that does not have the stored columns.
class ChosenElements : public Source {
 public:
  ChosenElements(CsrView view, std::shared_ptr<const std::vector<Index>> offsets,
                 Array CsrMatrix::* which, SourceInfo info)
      : view_(std::move(view)),
        offsets_(std::move(offsets)),
        which_(which),
        info_(std::move(info)),
        members_{view_.internal_parts().indices, view_.internal_parts().values} {}

  const SourceInfo& info() const override { return info_; }
  absl::Span<const View> members() const override { return members_; }

  absl::Status Read(absl::Span<const Transfer> transfers) const override {
    for (const Transfer& transfer : transfers) IXFORM_RETURN_IF_ERROR(ReadOne(transfer));
    return absl::OkStatus();
  }

 private:
  absl::Status ReadOne(const Transfer& transfer) const {
    const std::vector<Index>& offsets = *offsets_;
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain box, transfer.source.OutputBox());
    const Index lowest = box[0].interval.inclusive_min();
    const Index first = std::ranges::upper_bound(offsets, lowest) - offsets.begin() - 1;
    const Index end =
        std::ranges::lower_bound(offsets, lowest + box[0].interval.size()) - offsets.begin();
    IXFORM_ASSIGN_OR_RETURN(const CsrView rows, view_.Select(Slice(first, end)));
    IXFORM_ASSIGN_OR_RETURN(const CsrMatrix matrix, rows.Read());
    if (matrix.values.num_elements() != offsets[end] - offsets[first]) {
      return DataLoss("the matrix has changed since its rows were counted");
    }
    IXFORM_ASSIGN_OR_RETURN(View elements, FromArray(matrix.*which_));
    IXFORM_ASSIGN_OR_RETURN(elements, JoinAs({elements}, info_.dtype));
    IXFORM_ASSIGN_OR_RETURN(elements, elements.Apply(Dims(0).TranslateTo({offsets[first]})));
    IXFORM_ASSIGN_OR_RETURN(elements, elements.Apply(transfer.source));
    IXFORM_ASSIGN_OR_RETURN(const Array wanted, elements.Read());
    return Deliver(wanted, transfer);
  }

  const CsrView view_;
  const std::shared_ptr<const std::vector<Index>> offsets_;
  Array CsrMatrix::* const which_;
  const SourceInfo info_;
  const std::vector<View> members_;
};

absl::StatusOr<std::vector<View>> LocateChosenColumns(const CsrView& view) {
  IXFORM_ASSIGN_OR_RETURN(std::vector<Index> counted, CountChosenColumns(view));
  const auto offsets = std::make_shared<const std::vector<Index>>(std::move(counted));
  const bool is_narrow =
      std::max(offsets->back(), view.columns()) <= std::numeric_limits<int32_t>::max();
  const DataType index_type = is_narrow ? DataType::Of<int32_t>() : DataType::Of<int64_t>();
  IXFORM_ASSIGN_OR_RETURN(
      View listed, FromArray(MakeArrayRef(offsets->data(), {std::ssize(*offsets)}), offsets));
  IXFORM_ASSIGN_OR_RETURN(listed, JoinAs({listed}, index_type));
  IXFORM_ASSIGN_OR_RETURN(const IndexDomain domain, IndexDomain::FromShape({offsets->back()}));
  const auto elements = [&](Array CsrMatrix::* which, const DataType& dtype) {
    return View(std::make_shared<ChosenElements>(
        view, offsets, which,
        SourceInfo{.domain = domain, .dtype = dtype, .format = std::string(kFormat)}));
  };
  return std::vector{listed, elements(&CsrMatrix::indices, index_type),
                     elements(&CsrMatrix::values, view.dtype())};
}

absl::Status AddColumn(const std::string& name, const Column& column, Members& table) {
  const DataType& type = column.values.dtype();
  Members members;
  Json attributes;
  if (column.categories) {
    attributes = Encoded("categorical", "0.2.0", {{"ordered", column.is_ordered}});
    IXFORM_RETURN_IF_ERROR(AddArray("codes", column.values, members));
    IXFORM_RETURN_IF_ERROR(AddArray("categories", FromArray(*column.categories), members));
  } else if (column.is_missing && !IsReal(type)) {
    const char* kind = IsInteger(type) ? "nullable-integer" : "nullable-boolean";
    attributes = Encoded(type.is_variable_length() ? "nullable-string-array" : kind, "0.1.0");
    IXFORM_RETURN_IF_ERROR(AddArray("values", column.values, members));
    IXFORM_RETURN_IF_ERROR(AddArray("mask", *column.is_missing, members));
  } else {
    return AddArray(name, Decode(column), table);
  }
  table.emplace(name, Node{MakeGroup(attributes, std::move(members))});
  return absl::OkStatus();
}

Group MakeTable(const std::string& index, const std::vector<std::string>& names, Members members) {
  return MakeGroup(Encoded("dataframe", "0.2.0", {{"_index", index}, {"column-order", names}}),
                   std::move(members));
}

// A column of a part's "var", for the view's columns. Nothing if the part lacks any of them.
absl::StatusOr<std::optional<Column>> VarColumn(const Part& part, const std::string& name) {
  IXFORM_ASSIGN_OR_RETURN(const std::optional<Table> table, Table::OfColumns(part));
  if (!table) return std::nullopt;
  IXFORM_ASSIGN_OR_RETURN(std::optional<Column> column, table->Find(name));
  if (!column || !part.column_map) return column;
  const std::vector<Index>& sources = part.column_map->sources();
  if (std::ranges::find(sources, -1) != sources.end()) return std::nullopt;
  IXFORM_ASSIGN_OR_RETURN(column->values, column->values.Select(Indices(sources)));
  if (column->is_missing) {
    IXFORM_ASSIGN_OR_RETURN(column->is_missing, column->is_missing->Select(Indices(sources)));
  }
  return column;
}

// Equal only for columns that stand for the same values.
absl::StatusOr<std::vector<std::string>> ContentsOf(const Column& column) {
  IXFORM_ASSIGN_OR_RETURN(const View view, Decode(column));
  IXFORM_ASSIGN_OR_RETURN(const Array values, view.Read());
  if (values.dtype().is_variable_length()) return ToTexts(values);
  const std::string bytes(reinterpret_cast<const char*>(values.data()),
                          values.num_elements() * values.dtype().item_size());
  return std::vector{values.dtype().name(), bytes};
}

absl::StatusOr<std::optional<Column>> SharedVarColumn(const std::vector<Part>& parts,
                                                      const std::string& name) {
  IXFORM_ASSIGN_OR_RETURN(std::optional<Column> first, VarColumn(parts[0], name));
  if (!first || parts.size() == 1) return first;
  IXFORM_ASSIGN_OR_RETURN(const auto contents, ContentsOf(*first));
  for (size_t i = 1; i < parts.size(); ++i) {
    IXFORM_ASSIGN_OR_RETURN(const std::optional<Column> other, VarColumn(parts[i], name));
    if (!other) return std::nullopt;
    IXFORM_ASSIGN_OR_RETURN(const auto others, ContentsOf(*other));
    if (others != contents) return std::nullopt;
  }
  return first;
}

}  // namespace

absl::StatusOr<Group> LayOutMatrix(const CsrView& view) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<View> arrays,
                          view.has_stored_columns() ? view.Locate() : LocateChosenColumns(view));
  Members members;
  IXFORM_RETURN_IF_ERROR(AddArray("indptr", arrays[0], members));
  IXFORM_RETURN_IF_ERROR(AddArray("indices", arrays[1], members, "nonzero"));
  IXFORM_RETURN_IF_ERROR(AddArray("data", arrays[2], members, "nonzero"));
  const Json shape = {view.rows(), view.columns()};
  return MakeGroup(Encoded("csr_matrix", "0.1.0", {{"shape", shape}}), std::move(members));
}

absl::StatusOr<Group> LayOutObs(const CsrView& view) {
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> names, view.ListObs());
  Members members;
  for (const std::string& name : names) {
    IXFORM_ASSIGN_OR_RETURN(const Column column, ObsColumn(view, name));
    IXFORM_RETURN_IF_ERROR(AddColumn(name, column, members));
  }
  IXFORM_ASSIGN_OR_RETURN(const auto first, Table::OfRows(view.internal_parts().list[0]));
  const bool keeps_name = first && !members.contains(first->index_name());
  const std::string index = keeps_name ? first->index_name() : "_index";
  IXFORM_RETURN_IF_ERROR(AddArray(index, view.Obs(""), members));
  return MakeTable(index, names, std::move(members));
}

absl::StatusOr<Group> LayOutVar(const CsrView& view) {
  const std::vector<Part>& parts = view.internal_parts().list;
  IXFORM_ASSIGN_OR_RETURN(const std::optional<Table> first, Table::OfColumns(parts[0]));
  Members members;
  std::vector<std::string> kept;
  for (const std::string& name : first ? first->names() : std::vector<std::string>()) {
    IXFORM_ASSIGN_OR_RETURN(const std::optional<Column> column, SharedVarColumn(parts, name));
    if (!column) continue;
    IXFORM_RETURN_IF_ERROR(AddColumn(name, *column, members));
    kept.push_back(name);
  }
  IXFORM_ASSIGN_OR_RETURN(const std::vector<std::string> names, view.ReadColumnNames());
  IXFORM_ASSIGN_OR_RETURN(const Array texts, ToTextArray(names));
  const std::string index = first ? first->index_name() : "_index";
  IXFORM_RETURN_IF_ERROR(AddArray(index, FromArray(texts), members));
  return MakeTable(index, kept, std::move(members));
}

absl::StatusOr<Node> OpenBelow(
    const std::string& path,
    absl::FunctionRef<absl::StatusOr<Node>(const std::string& name)> open_member) {
  const std::pair<std::string, std::string> split = absl::StrSplit(path, absl::MaxSplits('/', 1));
  IXFORM_ASSIGN_OR_RETURN(Node member, open_member(split.first));
  if (split.second.empty()) return member;
  IXFORM_ASSIGN_OR_RETURN(const Group group, member.ToGroup());
  return group.Open(split.second);
}

}  // namespace ixform::internal::csr
