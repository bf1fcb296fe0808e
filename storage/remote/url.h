// The parts of an HTTP URL.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace ixform::internal {

// A URL with its credentials set apart.
struct SplitUrl {
  static absl::StatusOr<SplitUrl> Parse(const std::string& url);

  std::string base;  // No slash at its end.
  std::string query;
  std::string user;
  std::string password;
};

// The scheme, host and port of a URL, as they are spelt.
std::string_view OriginOf(std::string_view url);

// In lower case. Empty if the URL is malformed.
std::string HostOf(const std::string& url);

// Percent-encodes everything but unreserved characters and, if `keep_slashes`, slashes.
std::string UrlEscape(std::string_view text, bool keep_slashes);

}  // namespace ixform::internal
