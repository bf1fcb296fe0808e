#include "ixform/storage/context/locations.h"

#include "absl/strings/ascii.h"
#include "ixform/storage/context/context_state.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

std::string SchemeOf(std::string_view location) {
  const size_t end = location.find("://");
  if (end == std::string_view::npos || location.substr(0, end).find('/') != std::string_view::npos)
    return "";
  return absl::AsciiStrToLower(location.substr(0, end));
}

std::string_view PathOf(std::string_view location) {
  return SchemeOf(location) == "file" ? location.substr(std::string_view("file://").size())
                                      : location;
}

absl::StatusOr<std::shared_ptr<Store>> OpenStore(std::string_view location, const Context& context,
                                                 bool sync) {
  const std::string scheme = SchemeOf(location);
  if (scheme.empty() || scheme == "file") return OpenFileStore(PathOf(location), sync);
  const auto& stores = context.internal_state().stores;
  const auto found = stores.find(scheme);
  if (found == stores.end())
    return Unsupported("no store is known for URLs that start with ", scheme, "://");
  return found->second(scheme + std::string(location.substr(scheme.size())));
}

}  // namespace ixform::internal
