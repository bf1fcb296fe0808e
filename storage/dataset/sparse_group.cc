// A sparse view as a group, which is how it is copied, saved and pickled.

#include <algorithm>
#include <map>

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/dataset/sparse_guard.h"
#include "ixform/storage/dataset/sparse_layout.h"
#include "ixform/storage/dataset/sparse_tables.h"
#include "ixform/storage/recipe.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::csr {
namespace {

class CsrGroup : public GroupSource {
 public:
  explicit CsrGroup(CsrView view)
      : view_(std::move(view)),
        info_{.format = std::string(kFormat),
              .attributes = Json{{"encoding-type", "anndata"}, {"encoding-version", "0.1.0"}}} {}

  const GroupInfo& info() const override { return info_; }

  absl::StatusOr<std::vector<std::string>> ListMembers() const override {
    std::vector<std::string> names = {"X"};
    for (const auto& [name, open] :
         {std::pair("obs", &Table::OfRows), {"var", &Table::OfColumns}}) {
      for (const Part& part : view_.internal_parts().list) {
        IXFORM_ASSIGN_OR_RETURN(const std::optional<Table> table, open(part));
        if (!table) continue;
        names.emplace_back(name);
        break;
      }
    }
    return names;
  }

  absl::StatusOr<Node> Open(const std::string& path) const override {
    return OpenBelow(path, [this](const std::string& name) -> absl::StatusOr<Node> {
      IXFORM_ASSIGN_OR_RETURN(Group member, LayOut(name));
      return Node{std::move(member)};
    });
  }

  // A part names its three arrays from "arrays" on, its "column_map", and its "file", by position.
  Recipe Describe() const override {
    Recipe recipe{.kind = std::string(kFormat), .transforms = {view_.transform()}};
    std::map<const ColumnMap*, size_t> maps;
    Json parts = Json::array();
    for (const Part& part : view_.internal_parts().list) {
      Json entry = {{"arrays", recipe.members.size()}, {"columns", part.stored_columns}};
      recipe.members.insert(recipe.members.end(), {part.offsets, part.indices, part.values});
      if (part.column_map) {
        const auto [place, is_new] = maps.try_emplace(part.column_map.get(), recipe.members.size());
        entry["column_map"] = place->second;
        const std::vector<Index>& sources = part.column_map->sources();
        if (is_new) {
          recipe.members.push_back(
              FromArray(MakeArrayRef(sources.data(), {std::ssize(sources)}), part.column_map)
                  .value());
        }
      }
      if (part.file) {
        entry["file"] = recipe.groups.size();
        entry["var"] = part.var;
        recipe.groups.push_back(*part.file);
      }
      parts.push_back(std::move(entry));
    }
    recipe.arguments = {{"columns", view_.columns()}, {"parts", std::move(parts)}};
    return recipe;
  }

 private:
  absl::StatusOr<Group> LayOut(const std::string& name) const {
    if (name == "X") return LayOutMatrix(view_);
    if (name == "obs") return LayOutObs(view_);
    if (name == "var") return LayOutVar(view_);
    return Error(absl::StatusCode::kNotFound, "a sparse matrix has no member \"", name, "\"");
  }

  const CsrView view_;
  const GroupInfo info_;
};

using ColumnMaps = std::map<size_t, std::shared_ptr<const ColumnMap>>;

absl::StatusOr<Part> RemakePart(const Recipe& recipe, const Json& entry, Index columns,
                                ColumnMaps& maps) {
  const auto first = entry.at("arrays").get<size_t>();
  IXFORM_ASSIGN_OR_RETURN(
      const CsrView checked,
      CsrView::FromViews(recipe.members.at(first), recipe.members.at(first + 1),
                         recipe.members.at(first + 2), entry.at("columns").get<Index>()));
  Part part = checked.internal_parts().list[0];
  if (entry.contains("file")) {
    part.file = recipe.groups.at(entry.at("file").get<size_t>());
    part.var = entry.at("var").get<std::string>();
  }
  bool fits = part.stored_columns == columns;
  if (entry.contains("column_map")) {
    const auto position = entry.at("column_map").get<size_t>();
    if (!maps.contains(position)) {
      const View& listed = recipe.members.at(position);
      if (listed.rank() != 1) return InvalidArgument("the columns of a part are not a list");
      std::vector<Index> sources(listed.shape()[0]);
      IXFORM_RETURN_IF_ERROR(listed.ReadInto(absl::MakeSpan(sources)));
      maps[position] = std::make_shared<const ColumnMap>(std::move(sources));
    }
    part.column_map = maps[position];
    const auto is_stored = [&](Index source) {
      return source >= -1 && source < part.stored_columns;
    };
    fits = std::ssize(part.column_map->sources()) == columns &&
           std::ranges::all_of(part.column_map->sources(), is_stored);
  }
  if (!fits) return InvalidArgument("a part does not have the ", columns, " columns of the matrix");
  return part;
}

}  // namespace

absl::StatusOr<CsrView> RemakeCsr(const Recipe& recipe) {
  const auto columns = recipe.arguments.at("columns").get<Index>();
  ColumnMaps maps;
  std::vector<Part> parts;
  for (const Json& entry : recipe.arguments.at("parts")) {
    IXFORM_ASSIGN_OR_RETURN(Part part, RemakePart(recipe, entry, columns, maps));
    parts.push_back(std::move(part));
  }
  if (parts.empty()) return InvalidArgument("the matrix has no parts");
  IXFORM_ASSIGN_OR_RETURN(const CsrView all, JoinParts(std::move(parts), columns));
  return all.Apply(recipe.transforms.at(0));
}

}  // namespace ixform::internal::csr

namespace ixform {

Group CsrView::ToGroup() const { return Group(std::make_shared<internal::csr::CsrGroup>(*this)); }

void AddSparseKinds(Context& context) {
  context.AddKind(std::string(internal::csr::kFormat),
                  [](const Recipe& recipe, const Context&) -> absl::StatusOr<Node> {
                    IXFORM_ASSIGN_OR_RETURN(const CsrView view, internal::csr::RemakeCsr(recipe));
                    return Node{view.ToGroup()};
                  });
  for (const auto& [kind, remake] :
       {std::pair(internal::csr::kLookUpKind, &internal::csr::RemakeLookUp),
        std::pair(internal::csr::kGuardKind, &internal::csr::RemakeGuard)}) {
    context.AddKind(std::string(kind),
                    [make = remake](const Recipe& recipe, const Context&) -> absl::StatusOr<Node> {
                      IXFORM_ASSIGN_OR_RETURN(View view, make(recipe));
                      return Node{std::move(view)};
                    });
  }
}

}  // namespace ixform
