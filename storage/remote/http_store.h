// Objects below a URL, read by range requests.

#pragma once

#include <memory>
#include <string>

#include "ixform/storage/remote/http_client.h"

namespace ixform::internal {

// A URL with its credentials set apart.
struct SplitUrl {
  static absl::StatusOr<SplitUrl> Parse(const std::string& url);

  std::string base;  // No slash at its end.
  std::string query;
  std::string user;
  std::string password;
};

class HttpStore : public Store {
 public:
  // `headers` go with every request.
  HttpStore(HttpClient client, SplitUrl url, std::vector<std::string> headers = {})
      : client_(std::move(client)), url_(std::move(url)), headers_(std::move(headers)) {}

  std::string location() const override { return url_.base; }
  Traits traits() const override;
  absl::StatusOr<std::unique_ptr<Handle>> Open(std::string_view key,
                                               ByteRange first_read) const override;

 protected:
  HttpRequest RequestFor(std::string_view key) const;

  // Empty if the key does not exist.
  absl::StatusOr<std::optional<HttpResponse>> Get(std::string_view key, ByteRange range) const;

  std::unique_ptr<Handle> MakeHandle(std::string_view key, HttpResponse first) const;

  const HttpClient& client() const { return client_; }

 private:
  const HttpClient client_;
  const SplitUrl url_;
  const std::vector<std::string> headers_;
};

absl::StatusOr<std::shared_ptr<Store>> OpenS3Store(const std::string& url,
                                                   const RemoteOptions& options);

}  // namespace ixform::internal
