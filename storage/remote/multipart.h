// S3's upload of one object in several parts.

#pragma once

#include <string>

#include "ixform/storage/remote/http_client.h"

namespace ixform::internal {

// Has the effect and the reply of sending `put`, whose headers are its conditions. `metadata` is a
// header to keep with the object. The parts of an upload that fails are deleted.
absl::StatusOr<HttpResponse> PutInParts(const HttpClient& client, const HttpRequest& put,
                                        const std::string& metadata);

}  // namespace ixform::internal
