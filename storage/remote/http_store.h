// Objects below a URL, read by range requests.

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ixform/storage/remote/http_client.h"

namespace ixform::internal {

class HttpStore : public Store {
 public:
  struct Place {
    std::string location;
    std::string identity;
    std::string prefix;  // Of each key at the service. Empty, or with a slash at its end.
  };

  HttpStore(std::shared_ptr<const HttpClient> client, Place place)
      : client_(std::move(client)), place_(std::move(place)) {}

  std::string location() const override { return place_.location; }
  std::string identity() const override { return place_.identity; }
  Traits traits() const override;
  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange first_read) const override;

 protected:
  // The service's name for a key.
  absl::StatusOr<std::string> FullKey(std::string_view key) const;

  // A reply that a handle can be made from, or nothing if the object does not exist.
  absl::StatusOr<std::optional<HttpResponse>> Get(const std::string& full_key, ByteRange range,
                                                  Shortcut* shortcut = nullptr) const;

  const std::shared_ptr<const HttpClient>& client() const { return client_; }

 private:
  bool MeansAbsent(const HttpResponse& response) const;

  const std::shared_ptr<const HttpClient> client_;
  const Place place_;
  mutable LruCache<Shortcut> shortcuts_{256};
};

absl::StatusOr<std::shared_ptr<Store>> OpenHttpStore(const std::string& url,
                                                     const RemoteSetup& setup);

}  // namespace ixform::internal
