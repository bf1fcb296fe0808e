// Amazon S3, and the servers that speak its API.

#pragma once

#include <memory>
#include <string>

#include "ixform/storage/remote/lessons.h"

namespace ixform::internal {

absl::StatusOr<std::shared_ptr<Store>> OpenS3Store(const std::string& url,
                                                   const RemoteSetup& setup);

}  // namespace ixform::internal
