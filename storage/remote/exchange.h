// One HTTP request and its reply, over a reused connection. It knows no service and never retries.

#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ixform/storage/bytes.h"

namespace ixform::internal {

class CookieJar;

struct HttpRequest {
  std::string_view method = "GET";
  std::string key;    // Below the service's root, and not escaped.
  std::string query;  // Escaped.
  std::vector<std::string> headers;
  std::optional<ByteRange> range;  // A negative offset counts from the end.
  std::string_view body;

  // If set, it has the size of `range`, and a 206 that starts there is received into it.
  MutableBytes into;

  // If set, the reply says 200 at once, then sends blanks for as long as the work takes, and only
  // then its result or an error. This tells whether the body holds the result.
  bool (*has_result)(std::string_view body) = nullptr;
};

// What only the origin that it is meant for may see.
struct Credentials {
  std::vector<std::string> headers;
  std::string user;
  std::string password;

  // If set, `user` and `password` are a key that signs for this scope by AWS's Signature Version 4.
  std::string signature_scope;
};

struct Destination {
  std::string url;
  Credentials credentials;
  std::string region;            // Where the service took the object to be, if it has regions.
  CookieJar* cookies = nullptr;  // If set, the user's .netrc applies too.
};

struct HttpResponse {
  static constexpr Index kUnknown = -1;

  // Empty if there is none. `name` is in lower case.
  std::string_view header(std::string_view name) const;

  // The compression that Content-Encoding names, if any.
  std::string coding() const;

  int status = 0;
  std::map<std::string, std::string, std::less<>> headers;
  std::string body;

  // For a 200 or a 206: which bytes of the object came, and the size of the object.
  ByteRange range;
  Index total = kUnknown;
  bool is_in_place = false;  // They are in the request's `into`, and not in `body`.

  std::string redirect;
  std::string reached_url;        // Where redirects led. Empty if there were none.
  bool lost_credentials = false;  // Whether they led to where the credentials may not go.
  std::chrono::seconds retry_after{0};

  // From sending the request to the first byte of the reply.
  std::chrono::microseconds latency{0};

  // Whether an earlier sending of this request, whose outcome is unknown, may have taken effect.
  bool may_be_repeat = false;
};

// Any complete reply is a response, a 404 too. A failure that may pass is Unavailable or
// DeadlineExceeded. No error names the URL, which may hold credentials. Adds to `times_sent` each
// time that the request goes out, which libcurl does again if a reused connection dies.
absl::StatusOr<HttpResponse> Exchange(const Destination& destination, const HttpRequest& request,
                                      std::chrono::seconds timeout, int& times_sent);

}  // namespace ixform::internal
