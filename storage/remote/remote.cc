#include "ixform/storage/remote.h"

#include "ixform/storage/context/locations.h"
#include "ixform/storage/remote/gcs.h"
#include "ixform/storage/remote/http_store.h"
#include "ixform/storage/remote/s3.h"

namespace ixform {

void AddRemoteStores(Context& context, const RemoteOptions& options) {
  const internal::RemoteSetup setup{options, std::make_shared<internal::Lessons>()};
  internal::RemoteSetup foreign = setup;
  foreign.options.headers.clear();
  const auto add = [&](const std::string& scheme, auto* open) {
    context.AddStore(scheme, [=](const std::string& url) { return open(url, setup); });
    context.AddStore(internal::ForeignScheme(scheme),
                     [=](const std::string& url) { return open(url, foreign); });
  };
  add("http", internal::OpenHttpStore);
  add("https", internal::OpenHttpStore);
  add("s3", internal::OpenS3Store);
  add("gs", internal::OpenGcsStore);
  add("gcs", internal::OpenGcsStore);
}

}  // namespace ixform
