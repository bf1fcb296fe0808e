#include "ixform/storage/remote/url.h"

#include <curl/curl.h>

#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

namespace {

using CurlUrl = std::unique_ptr<CURLU, decltype(&curl_url_cleanup)>;

std::string PartOf(const CurlUrl& url, CURLUPart part, unsigned flags) {
  char* text = nullptr;
  curl_url_get(url.get(), part, &text, flags);
  const std::unique_ptr<char, decltype(&curl_free)> owned(text, curl_free);
  return text != nullptr ? text : "";
}

// libcurl would do this too, but would also change the case of the escapes that are there.
std::string EscapeBlanksAndNonAscii(std::string_view url) {
  std::string escaped(OriginOf(url));
  for (const char c : url.substr(escaped.size())) {
    const bool is_plain = c != ' ' && absl::ascii_isascii(c);
    escaped += is_plain ? std::string(1, c) : UrlEscape({&c, 1}, /*keep_slashes=*/false);
  }
  return escaped;
}

}  // namespace

absl::StatusOr<SplitUrl> SplitUrl::Parse(const std::string& url) {
  const CurlUrl parsed(curl_url(), curl_url_cleanup);
  const CURLUcode result = curl_url_set(parsed.get(), CURLUPART_URL,
                                        EscapeBlanksAndNonAscii(url).c_str(), CURLU_ALLOW_SPACE);
  if (result != CURLUE_OK || url.find('\0') != std::string::npos) {
    return InvalidArgument("the URL is malformed: ", curl_url_strerror(result));
  }
  const auto take = [&](CURLUPart part, unsigned flags) {
    std::string copy = PartOf(parsed, part, flags);
    curl_url_set(parsed.get(), part, nullptr, 0);
    return copy;
  };
  SplitUrl split{.query = take(CURLUPART_QUERY, 0),
                 .user = take(CURLUPART_USER, CURLU_URLDECODE),
                 .password = take(CURLUPART_PASSWORD, CURLU_URLDECODE)};
  take(CURLUPART_FRAGMENT, 0);
  split.base = take(CURLUPART_URL, CURLU_NO_DEFAULT_PORT);
  split.base.resize(split.base.find_last_not_of('/') + 1);
  return split;
}

std::string_view OriginOf(std::string_view url) {
  return url.substr(0, url.find_first_of("/?#", url.find("//") + 2));
}

std::string HostOf(const std::string& url) {
  const CurlUrl parsed(curl_url(), curl_url_cleanup);
  curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0);
  return absl::AsciiStrToLower(PartOf(parsed, CURLUPART_HOST, 0));
}

std::string UrlEscape(std::string_view text, bool keep_slashes) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, std::string(text).c_str(), static_cast<int>(text.size())),
      curl_free);
  if (!escaped) throw std::bad_alloc();
  return keep_slashes ? absl::StrReplaceAll(escaped.get(), {{"%2F", "/"}}) : escaped.get();
}

}  // namespace ixform::internal
