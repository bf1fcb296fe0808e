// Asks aws-c-auth's providers in their standard order.

#pragma once

#include <chrono>

#include "absl/status/statusor.h"
#include "ixform/storage/remote.h"

namespace ixform::internal {

struct AwsKey {
  S3Credentials credentials;  // Empty if there are none.
  std::chrono::system_clock::time_point expiry = std::chrono::system_clock::time_point::max();
};

// It keeps no thread or connection afterwards, so a forked child can ask again.
absl::StatusOr<AwsKey> AskAwsChain(bool may_ask_metadata);

S3Profile ReadAwsProfile();

}  // namespace ixform::internal
