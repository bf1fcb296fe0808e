// Stores at http://, https:// and s3:// URLs.
//
//   AddRemoteStores(context);
//   absl::StatusOr<View> era5 = Open("s3://bucket/era5.zarr/temperature", context);
//
// HTTP is read-only. A user name, password or query in the URL goes with each request to that host,
// and into no message. S3 reads AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN,
// AWS_REGION and AWS_ENDPOINT_URL when a store is opened, and is anonymous without a key.

#pragma once

#include <chrono>

#include "ixform/storage/context.h"

namespace ixform {

struct RemoteOptions {
  int requests_in_flight = 64;

  // How often a request is sent before its failure is reported. A time-out counts as two.
  int attempts = 6;

  // The wait before the second attempt. Each later wait is about twice the one before.
  std::chrono::milliseconds first_backoff{100};

  // How long connecting may take, and how long a transfer may stand still.
  std::chrono::seconds timeout{15};
};

void AddRemoteStores(Context& context, const RemoteOptions& options = {});

}  // namespace ixform
