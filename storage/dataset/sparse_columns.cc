// Selects a sparse view's columns, and matches those of several files by their names.

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/dataset/sparse_guard.h"
#include "ixform/storage/dataset/sparse_parts.h"
#include "ixform/storage/dataset/sparse_tables.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal::csr {
namespace {

using Names = std::vector<std::string>;

constexpr Index kRepeated = -2;

// The position of each name, or kRepeated.
absl::flat_hash_map<std::string_view, Index> PositionsOf(const Names& names) {
  absl::flat_hash_map<std::string_view, Index> positions;
  for (Index i = 0; i < std::ssize(names); ++i) {
    const auto [place, is_new] = positions.try_emplace(names[i], i);
    if (!is_new) place->second = kRepeated;
  }
  return positions;
}

// Nothing if no file names the columns.
absl::StatusOr<std::optional<Names>> FindNames(const CsrView& view, View* guarded = nullptr) {
  std::optional<Names> names;
  std::vector<bool> is_named;
  for (const Part& part : view.internal_parts().list) {
    IXFORM_ASSIGN_OR_RETURN(const std::optional<Table> table, Table::OfColumns(part));
    if (!table) continue;
    IXFORM_ASSIGN_OR_RETURN(Names stored, table->ReadIndex(guarded));
    if (!part.column_map) return std::make_optional(std::move(stored));
    if (!names) names.emplace(view.columns());
    is_named.resize(view.columns());
    for (Index i = 0; i < view.columns(); ++i) {
      const Index source = part.column_map->sources()[i];
      if (source < 0) continue;
      (*names)[i] = stored[source];
      is_named[i] = true;
    }
    if (std::ranges::find(is_named, false) == is_named.end()) break;
  }
  return names;
}

// The same, for a view that is to rely on them, and whose reads then fail once they are others. The
// parts of a join already do.
absl::StatusOr<std::optional<Names>> RelyOnNames(CsrView& view) {
  const std::vector<Part>& parts = view.internal_parts().list;
  if (parts.size() > 1 || parts[0].offsets.info().format == kGuardKind) return FindNames(view);
  Part part = parts[0];
  IXFORM_ASSIGN_OR_RETURN(std::optional<Names> names, FindNames(view, &part.offsets));
  IXFORM_ASSIGN_OR_RETURN(const CsrView all, JoinParts({std::move(part)}, view.columns()));
  IXFORM_ASSIGN_OR_RETURN(view, all.Apply(view.transform()));
  return names;
}

std::string Called(const std::vector<CsrView>& matrices, size_t i) {
  const std::string& location = matrices[i].internal_parts().list[0].location();
  return location.empty() ? absl::StrCat("matrix ", i) : location;
}

// The names of several matrices' columns. Those that equal the first's are shared with it.
struct NameLists {
  static absl::StatusOr<NameLists> Of(std::vector<CsrView>& matrices) {
    NameLists found{std::vector<std::shared_ptr<const Names>>(matrices.size())};
    const auto read = [&](size_t i) -> absl::Status {
      IXFORM_ASSIGN_OR_RETURN(std::optional<Names> names, RelyOnNames(matrices[i]));
      if (!names) return absl::OkStatus();
      const bool is_usual = i > found.first && *names == *found.lists[found.first];
      found.lists[i] =
          is_usual ? found.lists[found.first] : std::make_shared<const Names>(*std::move(names));
      return absl::OkStatus();
    };
    for (; found.first < matrices.size(); ++found.first) {
      IXFORM_RETURN_IF_ERROR(read(found.first));
      if (found.lists[found.first]) break;
    }
    const size_t rest = std::min(found.first + 1, matrices.size());
    IXFORM_RETURN_IF_ERROR(ParallelFor(static_cast<Index>(matrices.size() - rest), kFilesAtOnce,
                                       [&](Index i) { return read(rest + i); }));
    return found;
  }

  bool Differs(size_t i) const { return lists[i] && lists[i] != lists[first]; }

  std::vector<std::shared_ptr<const Names>> lists;  // Null for a matrix without names.
  size_t first = 0;                                 // The first with names.
};

absl::Status NoNames() {
  return absl::NotFoundError("the columns have no names, since the matrix is in no AnnData file");
}

absl::Status OnlyOneHas(std::string_view name, std::string_view having, std::string_view lacking) {
  return InvalidArgument(having, " has the column \"", name, "\", but ", lacking,
                         " does not; ask for an inner join to keep the columns that all have, or ",
                         "an outer join to fill the others with zeros");
}

absl::StatusOr<Names> JoinNames(const std::vector<CsrView>& matrices, const NameLists& found,
                                ColumnJoin join) {
  const std::string first = Called(matrices, found.first);
  Names joined = *found.lists[found.first];
  absl::flat_hash_set<std::string> known(joined.begin(), joined.end());
  for (size_t i = 0; i < matrices.size(); ++i) {
    if (!found.lists[i]) {
      return InvalidArgument(Called(matrices, i), " has no names for its columns, which the other ",
                             "matrices have in different orders");
    }
    if (i != found.first && !found.Differs(i)) continue;
    const auto positions = PositionsOf(*found.lists[i]);
    for (const std::string& name : *found.lists[i]) {
      if (positions.at(name) == kRepeated) {
        return InvalidArgument(Called(matrices, i), " has several columns named \"", name,
                               "\", so they cannot be matched with those of the other matrices");
      }
      if (!known.insert(name).second) continue;
      if (join == ColumnJoin::kSame) return OnlyOneHas(name, Called(matrices, i), first);
      if (join == ColumnJoin::kOuter) joined.push_back(name);
    }
    const auto is_lacking = [&](const std::string& name) { return !positions.contains(name); };
    if (join == ColumnJoin::kInner) std::erase_if(joined, is_lacking);
    if (join != ColumnJoin::kSame) continue;
    if (const auto name = std::ranges::find_if(joined, is_lacking); name != joined.end()) {
      return OnlyOneHas(*name, first, Called(matrices, i));
    }
  }
  return joined;
}

absl::StatusOr<CsrView> WithColumns(const CsrView& view, const std::vector<Index>& chosen) {
  IXFORM_ASSIGN_OR_RETURN(const CsrView all,
                          JoinParts(ChooseColumns(view, chosen), std::ssize(chosen)));
  return all.Apply(view.transform());
}

}  // namespace

std::vector<Part> ChooseColumns(const CsrView& view, const std::vector<Index>& chosen) {
  std::vector<Part> parts = view.internal_parts().list;
  // Most files of a join have their columns in one order, and so share a map.
  std::map<std::pair<const ColumnMap*, Index>, std::shared_ptr<const ColumnMap>> made;
  for (Part& part : parts) {
    const auto [place, is_new] = made.try_emplace({part.column_map.get(), part.stored_columns});
    if (is_new) {
      std::vector<Index> sources = chosen;
      bool is_as_stored = std::ssize(sources) == part.stored_columns;
      for (Index i = 0; i < std::ssize(sources); ++i) {
        if (part.column_map && sources[i] >= 0) sources[i] = part.column_map->sources()[sources[i]];
        is_as_stored &= sources[i] == i;
      }
      if (!is_as_stored) place->second = std::make_shared<const ColumnMap>(std::move(sources));
    }
    part.column_map = place->second;
  }
  return parts;
}

absl::StatusOr<std::vector<Part>> AlignParts(std::vector<CsrView> matrices, ColumnJoin join,
                                             Index& columns) {
  IXFORM_ASSIGN_OR_RETURN(const NameLists found, NameLists::Of(matrices));
  bool differ = false;
  for (size_t i = 0; i < matrices.size(); ++i) differ |= found.Differs(i);
  Names joined;
  if (differ) {
    IXFORM_ASSIGN_OR_RETURN(joined, JoinNames(matrices, found, join));
  }
  columns = differ ? std::ssize(joined) : matrices[0].columns();
  std::vector<Part> all;
  for (size_t i = 0; i < matrices.size(); ++i) {
    std::vector<Part> parts = matrices[i].internal_parts().list;
    if (differ && *found.lists[i] != joined) {
      const auto positions = PositionsOf(*found.lists[i]);
      std::vector<Index> chosen;
      for (const std::string& name : joined) {
        const auto place = positions.find(name);
        chosen.push_back(place == positions.end() ? -1 : place->second);
      }
      parts = ChooseColumns(matrices[i], chosen);
    } else if (matrices[i].columns() != columns) {
      return InvalidArgument(Called(matrices, i), " has ", matrices[i].columns(), " columns, but ",
                             Called(matrices, 0), " has ", columns);
    }
    std::ranges::move(parts, std::back_inserter(all));
  }
  return all;
}

}  // namespace ixform::internal::csr

namespace ixform {

absl::StatusOr<CsrView> CsrView::SelectColumns(const Term& columns) const {
  return internal::NoThrow([&]() -> absl::StatusOr<CsrView> {
    IXFORM_ASSIGN_OR_RETURN(const IndexDomain domain, IndexDomain::FromShape({this->columns()}));
    const IndexTransform all = IndexTransform::Identity(domain);
    IXFORM_ASSIGN_OR_RETURN(
        const IndexTransform chosen,
        internal::At(internal::csr::SelectList(Selection().Select(columns), all, "they"),
                     "columns"));
    if (chosen == all) return *this;
    return internal::csr::WithColumns(*this, internal::csr::ListOutputs(chosen));
  });
}

absl::StatusOr<CsrView> CsrView::SelectNamedColumns(const std::vector<std::string>& names) const {
  return internal::NoThrow([&]() -> absl::StatusOr<CsrView> {
    CsrView guarded = *this;
    IXFORM_ASSIGN_OR_RETURN(const auto all, internal::csr::RelyOnNames(guarded));
    if (!all) return internal::csr::NoNames();
    const auto positions = internal::csr::PositionsOf(*all);
    std::vector<Index> chosen;
    for (const std::string& name : names) {
      const auto found = positions.find(name);
      if (found == positions.end()) {
        return internal::Error(absl::StatusCode::kNotFound, "no column is named \"", name, "\"");
      }
      if (found->second == internal::csr::kRepeated) {
        return internal::InvalidArgument("several columns are named \"", name,
                                         "\"; select by position");
      }
      chosen.push_back(found->second);
    }
    return internal::csr::WithColumns(guarded, chosen);
  });
}

absl::StatusOr<std::vector<std::string>> CsrView::ReadColumnNames() const {
  return internal::NoThrow([&]() -> absl::StatusOr<std::vector<std::string>> {
    IXFORM_ASSIGN_OR_RETURN(auto names, internal::csr::FindNames(*this));
    if (names) return *std::move(names);
    return internal::csr::NoNames();
  });
}

}  // namespace ixform
