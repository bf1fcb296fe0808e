#include "ixform/storage/hdf5/dimension_names.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "ixform/storage/base/json_text.h"

namespace ixform::internal {
namespace {

// Labels cannot repeat, so the formats' own lists come first.
std::vector<std::string> StoredNames(const View& array) {
  const SourceInfo& info = array.info();
  if (info.netcdf && std::ssize(info.netcdf->dimensions) == array.rank())
    return info.netcdf->dimensions;
  const Json& listed = Member(info.attributes, "_ARRAY_DIMENSIONS");
  const bool is_listed = listed.is_array() && std::ssize(listed) == array.rank();
  std::vector<std::string> names(array.rank());
  for (int d = 0; d < array.rank(); ++d)
    names[d] = is_listed ? ToText(listed[d]) : array.domain()[d].label;
  return names;
}

}  // namespace

std::vector<std::vector<std::string>> NameDimensions(absl::Span<const View> arrays, int& count) {
  std::vector<std::vector<std::string>> all;
  std::set<std::string> known;
  std::map<Index, std::vector<std::string>> by_length;
  const auto add = [&](const std::string& name, Index length) {
    if (!known.insert(name).second) return;
    by_length[length].push_back(name);
    ++count;
  };
  for (const View& array : arrays) {
    const std::vector<std::string>& names = all.emplace_back(StoredNames(array));
    for (int d = 0; d < array.rank(); ++d) {
      if (!names[d].empty()) add(names[d], array.domain()[d].interval.size());
    }
  }
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].info().format != "hdf5") continue;
    std::vector<std::string>& names = all[i];
    for (int d = 0; d < arrays[i].rank(); ++d) {
      if (!names[d].empty()) continue;
      const Index length = arrays[i].domain()[d].interval.size();
      const auto unused = std::ranges::find_if(by_length[length], [&](const std::string& name) {
        return std::ranges::count(names, name) == 0;
      });
      if (unused != by_length[length].end()) {
        names[d] = *unused;
        continue;
      }
      while (known.contains(absl::StrCat("phony_dim_", count))) ++count;
      names[d] = absl::StrCat("phony_dim_", count);
      add(names[d], length);
    }
  }
  return all;
}

}  // namespace ixform::internal
