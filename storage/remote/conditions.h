// Finds out whether a bucket honours conditions, since not all servers that speak S3 do.

#pragma once

#include <string>

#include "ixform/storage/remote/bucket_store.h"

namespace ixform::internal {

// Tries conditions that do not hold on an object of its own at `key`, and deletes that again.
absl::Status ProbeConditions(const HttpClient& client, const BucketDialect& dialect,
                             const std::string& key, BucketLessons& lessons);

// The same, for the completion of a multipart upload.
absl::StatusOr<ConditionSupport> ProbeCompletion(const HttpClient& client,
                                                 const BucketDialect& dialect,
                                                 const std::string& key);

// Whether a server answers a conditional request by saying that it has no such thing.
bool LacksConditions(const HttpResponse& response);

}  // namespace ixform::internal
