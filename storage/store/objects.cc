#include "ixform/storage/store/objects.h"

#include <algorithm>

#include "ixform/storage/store/keys.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

absl::Status Put(Store& store, std::string_view key, const std::optional<std::string>& value) {
  const auto contents = [&](const Handle*) -> absl::StatusOr<Store::Contents> {
    return value ? Store::Contents(std::vector{*value}) : std::nullopt;
  };
  return At(store.Update(key, /*needs_current=*/false, contents), Locate(store, key));
}

absl::StatusOr<std::vector<std::string>> ListRecursively(const Store& store,
                                                         const std::string& folder) {
  std::vector<std::string> keys;
  for (std::vector<std::string> pending = {""}; !pending.empty();) {
    const std::string below = std::move(pending.back());
    pending.pop_back();
    // Deeper than the key of any chunk: a link has made a loop.
    if (std::ranges::count(below, '/') > std::ptrdiff_t{2} * kMaxRank) {
      return DataLoss(Locate(store, folder + below), ": folders are nested too deeply");
    }
    IXFORM_ASSIGN_OR_RETURN(const auto names,
                            At(store.List(folder + below), Locate(store, folder + below)));
    for (const std::string& name : names)
      (name.ends_with('/') ? pending : keys).push_back(below + name);
  }
  return keys;
}

}  // namespace ixform::internal
