#include "ixform/storage/hdf5/dimension_names.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "ixform/storage/base/json_text.h"

namespace ixform::internal {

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
    const std::vector<std::string>& names = all.emplace_back(array.dimension_names());
    for (int d = 0; d < array.rank(); ++d) {
      if (!names[d].empty()) add(names[d], array.domain()[d].interval.size());
    }
  }
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].info().dimensions.empty()) continue;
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
