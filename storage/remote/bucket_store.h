// A bucket: HTTP with listing and conditional writes, in the XML API that Amazon and Google share.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ixform/storage/remote/http_client.h"

namespace ixform::internal {

// scheme://bucket/prefix
struct BucketUrl {
  static absl::StatusOr<BucketUrl> Parse(std::string_view url);

  // Names the bucket among those of all servers.
  std::string At(std::string_view endpoint) const;

  std::string scheme;
  std::string bucket;
  std::string prefix;  // Empty, or with a slash at its end.
};

// The headers that differ between the services.
struct BucketDialect {
  std::string_view version;         // In a reply.
  std::string_view if_version;      // In a write, with that value.
  std::string_view unused_version;  // One that no object has.
  std::string_view if_absent;       // In a write, with its value.
  std::string_view write_mark;      // Kept with the object, and in lower case.
  bool has_conditional_multipart;
};

// `endpoint` is empty for the service's own.
absl::StatusOr<std::shared_ptr<Store>> MakeBucketStore(std::unique_ptr<Service> service,
                                                       const BucketDialect& dialect,
                                                       const BucketUrl& url,
                                                       const std::string& endpoint,
                                                       const RemoteSetup& setup);

// Whether `text` may become a part of a host name.
bool IsHostLabel(std::string_view text);

}  // namespace ixform::internal
