#include "ixform/storage/context/locations.h"

#include "ixform/storage/context/context_state.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

absl::StatusOr<std::shared_ptr<Store>> OpenUrl(std::string_view url, const Context& context,
                                               const std::string& opener) {
  IXFORM_RETURN_IF_ERROR(CheckNotMistakenUrl(url));
  const std::string scheme = SchemeOf(url);
  const auto& stores = context.internal_state().stores;
  if (const auto found = stores.find(opener); found != stores.end()) {
    return found->second(absl::StrCat(scheme, url.substr(scheme.size())));
  }
  const bool is_built_in =
      scheme == "http" || scheme == "https" || scheme == "s3" || scheme == "gs";
  return Unsupported(
      "no store is known for URLs that start with ", scheme, "://",
      is_built_in ? "; call AddRemoteStores on the context, or use FullContext()" : "");
}

}  // namespace

absl::StatusOr<std::shared_ptr<Store>> OpenStore(std::string_view location, const Context& context,
                                                 bool sync) {
  if (IsLocal(location)) return OpenFileStore(PathOf(location), sync, context.trusted());
  return OpenUrl(location, context, SchemeOf(location));
}

absl::StatusOr<std::shared_ptr<Store>> OpenForeignStore(std::string_view url,
                                                        const Context& context) {
  const std::string scheme = SchemeOf(url);
  const std::string foreign = ForeignScheme(scheme);
  return OpenUrl(url, context,
                 context.internal_state().stores.contains(foreign) ? foreign : scheme);
}

std::string ForeignScheme(std::string_view scheme) { return absl::StrCat("foreign/", scheme); }

}  // namespace ixform::internal
