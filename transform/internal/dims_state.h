// What a chain of literal operations passes from one to the next.

#pragma once

#include <string_view>
#include <vector>

#include "ixform/transform/index_transform.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

struct DimsState {
  IndexTransform transform;
  RankVector<int> chosen;

  // Checks that an argument list has one entry, or one for each chosen dimension.
  absl::Status CheckCount(size_t count, std::string_view what) const {
    if (count == 1 || count == chosen.size()) return absl::OkStatus();
    return InvalidArgument(count, " ", what, " for ", chosen.size(), " dimensions");
  }
};

template <typename T>
const T& Entry(const std::vector<T>& arguments, size_t i) {
  return arguments[arguments.size() == 1 ? 0 : i];
}

}  // namespace ixform::internal
