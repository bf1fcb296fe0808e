#include "ixform/storage/remote/exchange.h"

#include <unistd.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "ixform/storage/interrupt.h"
#include "ixform/storage/read_stats.h"
#include "ixform/storage/remote/connections.h"
#include "ixform/storage/remote/environment.h"
#include "ixform/storage/remote/logins.h"
#include "ixform/storage/remote/receiver.h"
#include "ixform/storage/remote/url.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr std::chrono::seconds kLongestWork = std::chrono::hours(1);

void Set(CURL* handle, CURLoption option, auto value) { curl_easy_setopt(handle, option, value); }
void Set(CURL* handle, CURLoption option, const std::string& text) {
  curl_easy_setopt(handle, option, text.c_str());
}

// A libcurl that was built elsewhere, as in the wheel, does not know this system's certificates.
void UseCertificates(CURL* handle) {
  const std::string chosen = GetEnvironment({"AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  if (!chosen.empty()) return Set(handle, CURLOPT_CAINFO, chosen);
  for (const char* path :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}) {
    if (access(path, R_OK) == 0) Set(handle, CURLOPT_CAINFO, path);
  }
}

// Keeps statuses and exceptions from passing through libcurl.
struct Callbacks {
  void Install(CURL* handle) {
    Set(handle, CURLOPT_HEADERFUNCTION, OnText<&Receiver::AddHeader>);
    Set(handle, CURLOPT_WRITEFUNCTION, OnText<&Receiver::AddBody>);
    Set(handle, CURLOPT_XFERINFOFUNCTION, OnProgress);
    Set(handle, CURLOPT_PREREQFUNCTION, OnSend);
    Set(handle, CURLOPT_NOPROGRESS, 0L);
    for (const CURLoption option :
         {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA, CURLOPT_PREREQDATA}) {
      Set(handle, option, this);
    }
  }

  template <absl::Status (Receiver::*kAdd)(std::string_view)>
  static size_t OnText(char* data, size_t /*one*/, size_t size, void* state) {
    auto& self = *static_cast<Callbacks*>(state);
    self.failure.Update(NoThrow([&] { return (self.receiver.*kAdd)({data, size}); }));
    return self.failure.ok() && !self.receiver.has_enough() ? size : 0;
  }

  static int OnProgress(void* state, curl_off_t, curl_off_t down, curl_off_t, curl_off_t up) {
    auto& self = *static_cast<Callbacks*>(state);
    self.failure.Update(NoThrow(InterruptScope::Check));
    const auto now = std::chrono::steady_clock::now();
    if (std::exchange(self.bytes_moved, down + up) != down + up) self.last_move = now;
    if (self.longest_silence && now - self.last_move > *self.longest_silence) {
      self.failure.Update(absl::DeadlineExceededError("the server has fallen silent"));
    }
    return self.failure.ok() ? 0 : 1;
  }

  static int OnSend(void* state, char*, char*, int, int) {
    ++static_cast<Callbacks*>(state)->times_sent;
    return CURL_PREREQFUNC_OK;
  }

  Receiver receiver;
  int& times_sent;
  absl::Status failure;

  // Set where any byte is a sign of life, in place of libcurl's least speed.
  std::optional<std::chrono::seconds> longest_silence;
  curl_off_t bytes_moved = 0;
  std::chrono::steady_clock::time_point last_move = std::chrono::steady_clock::now();
};

void SetConstants(CURL* handle, std::chrono::seconds timeout) {
  Set(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  Set(handle, CURLOPT_USERAGENT, "ixform");
  // Ranges of a compressed reply would be of no use.
  Set(handle, CURLOPT_ACCEPT_ENCODING, "identity");
  Set(handle, CURLOPT_HTTP_CONTENT_DECODING, 0L);
  Set(handle, CURLOPT_NOSIGNAL, 1L);
  Set(handle, CURLOPT_BUFFERSIZE, 256L << 10);
  Set(handle, CURLOPT_CONNECTTIMEOUT, static_cast<long>(timeout.count()));
  Set(handle, CURLOPT_LOW_SPEED_TIME, static_cast<long>(timeout.count()));
  Set(handle, CURLOPT_LOW_SPEED_LIMIT, 64L);
}

// A signature may cover a URL as it is spelt, but libcurl puts the escapes of a path in upper case.
void SetUrl(CURL* handle, const std::string& url) {
  Set(handle, CURLOPT_URL, url);
  const std::string target = url.substr(0, url.find('#')).substr(OriginOf(url).size());
  // A proxy that is no tunnel needs the whole URL.
  const bool is_direct =
      url.starts_with("https") || GetEnvironment({"http_proxy", "all_proxy", "ALL_PROXY"}).empty();
  if (is_direct && target.starts_with('/') && absl::StrContains(target, '%')) {
    Set(handle, CURLOPT_REQUEST_TARGET, target);
  }
}

void SetRequest(CURL* handle, const HttpRequest& request, std::vector<std::string>& headers) {
  if (const std::optional<ByteRange>& range = request.range) {
    Set(handle, CURLOPT_RANGE,
        range->offset < 0 ? absl::StrCat(range->offset)
                          : absl::StrCat(range->offset, "-", range->end() - 1));
  }
  if (request.method == "PUT" || request.method == "POST") {
    Set(handle, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    Set(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    headers.emplace_back("Content-Type: application/octet-stream");
  }
  Set(handle, CURLOPT_CUSTOMREQUEST, std::string(request.method));
  headers.insert(headers.end(), request.headers.begin(), request.headers.end());
}

void SetCredentials(CURL* handle, const Credentials& credentials,
                    std::vector<std::string>& headers) {
  if (!credentials.user.empty() || !credentials.password.empty()) {
    Set(handle, CURLOPT_USERNAME, credentials.user);
    Set(handle, CURLOPT_PASSWORD, credentials.password);
  }
  if (!credentials.signature_scope.empty()) {
    Set(handle, CURLOPT_AWS_SIGV4, credentials.signature_scope);
  }
  headers.insert(headers.end(), credentials.headers.begin(), credentials.headers.end());
}

absl::Status Failure(CURLcode result) {
  switch (result) {
    case CURLE_OPERATION_TIMEDOUT:
      return absl::DeadlineExceededError(curl_easy_strerror(result));
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
      return absl::UnknownError(curl_easy_strerror(result));
    default:
      return absl::UnavailableError(curl_easy_strerror(result));
  }
}

void AddWhatCurlKnows(CURL* handle, HttpResponse& response) {
  const auto get = [handle](CURLINFO what) {
    curl_off_t number = 0;
    curl_easy_getinfo(handle, what, &number);
    return number;
  };
  response.retry_after = std::chrono::seconds(get(CURLINFO_RETRY_AFTER));
  response.latency = std::chrono::microseconds(get(CURLINFO_STARTTRANSFER_TIME_T) -
                                               get(CURLINFO_PRETRANSFER_TIME_T));
  const char* redirect = nullptr;
  curl_easy_getinfo(handle, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect == nullptr) return;
  response.redirect = redirect;
  // Its escapes too keep their case.
  const std::string_view spelt = response.header("location");
  if (absl::EndsWithIgnoreCase(response.redirect, spelt)) {
    const size_t size =
        std::min(spelt.size(), response.redirect.size() - OriginOf(redirect).size());
    response.redirect.replace(response.redirect.size() - size, size,
                              spelt.substr(spelt.size() - size));
  }
}

}  // namespace

std::string_view HttpResponse::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

std::string HttpResponse::coding() const {
  // Buckets return whatever an uploader put here, such as "aws-chunked" or "utf-8".
  std::vector<std::string> codings;
  const std::string listed = absl::AsciiStrToLower(header("content-encoding"));
  for (const std::string_view name : absl::StrSplit(listed, absl::ByAnyChar(", "))) {
    for (const std::string_view known : {"gzip", "x-gzip", "deflate", "zstd", "br", "compress"}) {
      if (name == known) codings.emplace_back(name);
    }
  }
  return absl::StrJoin(codings, ", ");
}

absl::StatusOr<HttpResponse> Exchange(const Destination& destination, const HttpRequest& request,
                                      std::chrono::seconds timeout, int& times_sent) {
  curl_slist* list = nullptr;
  const absl::Cleanup free_list = [&list] { curl_slist_free_all(list); };
  Callbacks callbacks{Receiver(request), times_sent};
  const Connection connection(OriginOf(destination.url));
  CURL* const handle = connection.handle();

  std::vector<std::string> headers;
  SetUrl(handle, destination.url);
  SetConstants(handle, timeout);
  SetRequest(handle, request, headers);
  SetCredentials(handle, destination.credentials, headers);
  if (request.has_result != nullptr) {
    callbacks.longest_silence = timeout;
    Set(handle, CURLOPT_LOW_SPEED_LIMIT, 0L);
    Set(handle, CURLOPT_TIMEOUT, static_cast<long>(kLongestWork.count()));
  }
  CookieJar::Cookies lent;
  if (destination.cookies != nullptr) {
    lent = destination.cookies->LendTo(handle);
    if (destination.credentials.user.empty()) UseNetrc(handle, destination.url);
  }
  if (destination.url.starts_with("https")) UseCertificates(handle);
  for (const std::string& header : headers) {
    if (header.find_first_of("\r\n") != std::string::npos) {
      return InvalidArgument("a header or credential holds a line break");
    }
    list = curl_slist_append(list, header.c_str());
  }
  Set(handle, CURLOPT_HTTPHEADER, list);
  callbacks.Install(handle);

  const CURLcode result = curl_easy_perform(handle);
  CountRequest(callbacks.receiver.received());
  IXFORM_RETURN_IF_ERROR(callbacks.failure);
  if (result != CURLE_OK && !callbacks.receiver.has_enough()) return Failure(result);
  IXFORM_ASSIGN_OR_RETURN(HttpResponse response, std::move(callbacks.receiver).Finish());
  AddWhatCurlKnows(handle, response);
  if (destination.cookies != nullptr && response.headers.contains("set-cookie")) {
    destination.cookies->TakeBack(handle, lent);
  }
  return response;
}

}  // namespace ixform::internal
