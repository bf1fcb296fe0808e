// Sends HTTP requests over reused connections, and retries those that may yet succeed.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/remote.h"
#include "ixform/storage/store.h"

namespace ixform::internal {

struct HttpRequest {
  const char* method = "GET";
  std::string url;
  std::vector<std::string> headers;
  std::optional<ByteRange> range;  // A negative offset counts from the end.
  std::string_view body;
};

struct HttpResponse {
  long status = 0;
  std::map<std::string, std::string, std::less<>> headers;  // Names are in lower case.
  std::string body;

  // For a 200 or a 206: where the body lies in the object, and the size of the object.
  Index offset = 0;
  Index total = 0;

  std::string_view header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
  }
};

struct HttpClient {
  // Any final answer is a response, a 404 too. No error names the URL, which may hold credentials.
  absl::StatusOr<HttpResponse> Send(const HttpRequest& request) const;

  // Waits before attempt number `attempt`, the first retry being 1.
  absl::Status BackOff(int attempt) const;

  RemoteOptions options;
  std::string user;
  std::string password;

  // If set, requests are signed for S3, and redirects are not followed, since a session token
  // would go along.
  std::string signing_region;
};

// The error for a status that the caller did not expect.
absl::Status Refusal(const HttpResponse& response);

// Percent-encodes everything but unreserved characters and, if `keep_slashes`, slashes.
std::string UrlEscape(std::string_view text, bool keep_slashes);

// Empty if it is not set.
std::string GetEnvironment(const char* name);

}  // namespace ixform::internal
