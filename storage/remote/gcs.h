// Google Cloud Storage, by its XML API.

#pragma once

#include <memory>
#include <string>

#include "ixform/storage/remote/lessons.h"

namespace ixform::internal {

absl::StatusOr<std::shared_ptr<Store>> OpenGcsStore(const std::string& url,
                                                    const RemoteSetup& setup);

}  // namespace ixform::internal
