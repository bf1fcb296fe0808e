#include "ixform/storage/remote/http_client.h"

#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <pugixml.hpp>
#include <random>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/interrupt.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Each handle keeps its connections alive between requests.
class HandlePool {
 public:
  static HandlePool& Get() {
    static auto* const pool = new HandlePool;
    return *pool;
  }

  CURL* Take() {
    const std::scoped_lock lock(mutex_);
    // Inherited handles are abandoned: closing one would talk on the parent's connection.
    if (std::exchange(generation_, ForkGeneration()) != ForkGeneration()) idle_.clear();
    if (idle_.empty()) return curl_easy_init();
    CURL* handle = idle_.back();
    idle_.pop_back();
    return handle;
  }

  void Return(CURL* handle) {
    curl_easy_reset(handle);
    const std::scoped_lock lock(mutex_);
    idle_.push_back(handle);
  }

 private:
  HandlePool() { curl_global_init(CURL_GLOBAL_DEFAULT); }

  ForkSafeMutex mutex_;
  std::vector<CURL*> idle_;
  int generation_ = ForkGeneration();
};

// A libcurl that was built elsewhere, as in the wheel, does not know this system's certificates.
void UseCertificates(CURL* handle) {
  for (const char* name : {"AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (const std::string path = GetEnvironment(name); !path.empty()) {
      curl_easy_setopt(handle, CURLOPT_CAINFO, path.c_str());
      return;
    }
  }
  for (const char* path :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}) {
    if (access(path, R_OK) == 0) curl_easy_setopt(handle, CURLOPT_CAINFO, path);
  }
}

// Collects one response.
class Receiver {
 public:
  explicit Receiver(const HttpRequest& request) : request_(request) {}

  static size_t OnHeader(char* data, size_t /*one*/, size_t size, void* receiver) {
    return static_cast<Receiver*>(receiver)->Guard(
               [&](Receiver& self) { return self.AddHeader({data, size}); })
               ? size
               : 0;
  }
  static size_t OnBody(char* data, size_t /*one*/, size_t size, void* receiver) {
    return static_cast<Receiver*>(receiver)->Guard(
               [&](Receiver& self) { return self.AddBody({data, size}); })
               ? size
               : 0;
  }
  static int OnProgress(void* receiver, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return static_cast<Receiver*>(receiver)->Guard(
               [](Receiver&) { return InterruptScope::Check(); })
               ? 0
               : 1;
  }

  absl::StatusOr<HttpResponse> Finish(CURLcode result) && {
    IXFORM_RETURN_IF_ERROR(failure_);
    if (result != CURLE_OK && !has_enough_) {
      const bool is_final = result == CURLE_PEER_FAILED_VERIFICATION ||
                            result == CURLE_TOO_MANY_REDIRECTS ||
                            result == CURLE_UNSUPPORTED_PROTOCOL || result == CURLE_URL_MALFORMAT ||
                            result == CURLE_SSL_CACERT_BADFILE;
      return Error(result == CURLE_OPERATION_TIMEDOUT ? absl::StatusCode::kDeadlineExceeded
                   : is_final                         ? absl::StatusCode::kUnknown
                                                      : absl::StatusCode::kUnavailable,
                   curl_easy_strerror(result));
    }
    if (response_.status == 200) response_.total = window_ ? length_ : std::ssize(response_.body);
    if (response_.status != 206) return std::move(response_);
    const std::vector<std::string_view> parts =
        absl::StrSplit(response_.header("content-range"), absl::ByAnyChar(" -/"));
    Index last = 0;
    if (parts.size() != 4 || !absl::SimpleAtoi(parts[1], &response_.offset) ||
        !absl::SimpleAtoi(parts[2], &last) || !absl::SimpleAtoi(parts[3], &response_.total) ||
        last >= response_.total || last - response_.offset + 1 != std::ssize(response_.body)) {
      return absl::UnavailableError("the body does not match its Content-Range");
    }
    return std::move(response_);
  }

 private:
  // Up to this size, a whole object that came in place of a range is kept for later reads.
  static constexpr Index kKeptWhole = Index{64} << 20;

  bool Guard(auto&& step) {
    failure_.Update(NoThrow([&] { return step(*this); }));
    return failure_.ok() && !has_enough_;
  }

  absl::Status AddHeader(std::string_view line) {
    if (line.starts_with("HTTP/")) {
      // After a redirect, the response starts again.
      response_ = {};
      if (!absl::SimpleAtoi(line.substr(line.find(' ') + 1, 3), &response_.status))
        return DataLoss("the reply is not HTTP");
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      response_.headers[absl::AsciiStrToLower(line.substr(0, colon))] =
          absl::StripAsciiWhitespace(line.substr(colon + 1));
    }
    return absl::OkStatus();
  }

  absl::Status AddBody(std::string_view data) {
    if (received_ == 0 && absl::SimpleAtoi(response_.header("content-length"), &length_)) {
      if (const auto& range = request_.range;
          range && response_.status == 200 && length_ > kKeptWhole) {
        response_.offset = std::clamp<Index>(
            range->offset < 0 ? length_ + range->offset : range->offset, 0, length_);
        window_ = ByteRange{response_.offset, std::min(range->size, length_ - response_.offset)};
      }
      if (!window_) response_.body.reserve(std::clamp<Index>(length_, 0, kKeptWhole));
    }
    const Index start = std::exchange(received_, received_ + std::ssize(data));
    if (window_) {
      const auto clamp = [&](Index position) {
        return std::clamp<Index>(position - start, 0, std::ssize(data));
      };
      data = data.substr(clamp(window_->offset), clamp(window_->end()) - clamp(window_->offset));
      has_enough_ = received_ >= window_->end();
    } else if (const Index most = Limit(); std::max(length_, received_) > most) {
      return DataLoss("the response is past the limit of ", most, " bytes");
    }
    response_.body += data;
    return absl::OkStatus();
  }

  Index Limit() const {
    if (response_.status >= 300) return kKeptWhole;
    return request_.range ? request_.range->size + (Index{1} << 30)
                          : MaxEncodedBytes(kMaxChunkBytes);
  }

  const HttpRequest& request_;
  HttpResponse response_;
  absl::Status failure_;
  Index length_ = 0;
  Index received_ = 0;
  std::optional<ByteRange> window_;  // What is kept of a large object whose server ignored Range.
  bool has_enough_ = false;
};

absl::StatusOr<HttpResponse> SendOnce(const HttpClient& client, const HttpRequest& request) {
  CURL* handle = HandlePool::Get().Take();
  if (handle == nullptr) return TooLarge("out of memory");
  curl_slist* headers = nullptr;
  const absl::Cleanup release = [&] {
    HandlePool::Get().Return(handle);
    curl_slist_free_all(headers);
  };
  for (const std::string& header : request.headers) {
    if (header.find_first_of("\r\n") != std::string::npos)
      return InvalidArgument("a credential holds a line break");
    headers = curl_slist_append(headers, header.c_str());
  }
  const auto set = [handle](CURLoption option, auto value) {
    curl_easy_setopt(handle, option, value);
  };
  Receiver receiver(request);
  set(CURLOPT_URL, request.url.c_str());

  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_REDIR_PROTOCOLS_STR, request.url.starts_with("https") ? "https" : "http,https");
  set(CURLOPT_FOLLOWLOCATION,
      client.signing_region.empty() && request.method == std::string_view("GET") ? 1L : 0L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_USERAGENT, "ixform");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_BUFFERSIZE, 256L << 10);
  set(CURLOPT_CONNECTTIMEOUT, static_cast<long>(client.options.timeout.count()));
  set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(client.options.timeout.count()));
  set(CURLOPT_LOW_SPEED_LIMIT, 64L);
  set(CURLOPT_HEADERFUNCTION, Receiver::OnHeader);
  set(CURLOPT_WRITEFUNCTION, Receiver::OnBody);
  set(CURLOPT_XFERINFOFUNCTION, Receiver::OnProgress);
  set(CURLOPT_NOPROGRESS, 0L);
  for (const CURLoption option : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA})
    set(option, &receiver);
  UseCertificates(handle);
  if (const auto& range = request.range) {
    set(CURLOPT_RANGE, (range->offset < 0 ? absl::StrCat(range->offset)
                                          : absl::StrCat(range->offset, "-", range->end() - 1))
                           .c_str());
  }
  if (request.method == std::string_view("PUT")) {
    set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    headers = curl_slist_append(headers, "Content-Type: application/octet-stream");
  }
  set(CURLOPT_CUSTOMREQUEST, request.method);
  set(CURLOPT_HTTPHEADER, headers);
  if (!client.user.empty() || !client.password.empty()) {
    set(CURLOPT_USERNAME, client.user.c_str());
    set(CURLOPT_PASSWORD, client.password.c_str());
  }
  if (!client.signing_region.empty())
    set(CURLOPT_AWS_SIGV4, absl::StrCat("aws:amz:", client.signing_region, ":s3").c_str());
  const CURLcode result = curl_easy_perform(handle);
  return std::move(receiver).Finish(result);
}

}  // namespace

absl::StatusOr<HttpResponse> HttpClient::Send(const HttpRequest& request) const {
  for (int attempt = 1;; ++attempt) {
    absl::StatusOr<HttpResponse> response = SendOnce(*this, request);
    if (response.ok()) {
      const long status = response->status;
      if (status != 408 && status != 429 && (status < 500 || status == 501)) return response;
      response = Refusal(*response);
    }
    const bool timed_out = absl::IsDeadlineExceeded(response.status());
    attempt += timed_out ? 1 : 0;
    if ((!timed_out && !absl::IsUnavailable(response.status())) || attempt >= options.attempts)
      return response;
    IXFORM_RETURN_IF_ERROR(BackOff(attempt));
  }
}

absl::Status HttpClient::BackOff(int attempt) const {
  // Jitter keeps writers that collided from colliding again.
  const double factor =
      (1 << std::min(attempt - 1, 5)) * (0.5 + std::random_device()() % 1000 / 2000.0);
  const auto until = std::chrono::steady_clock::now() + options.first_backoff * factor;
  while (std::chrono::steady_clock::now() < until) {
    IXFORM_RETURN_IF_ERROR(InterruptScope::Check());
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return absl::OkStatus();
}

absl::Status Refusal(const HttpResponse& response) {
  // Of S3's explanation only the code is passed on, since the rest may quote the credentials.
  pugi::xml_document xml;
  xml.load_buffer(response.body.data(), response.body.size());
  const std::string_view code = xml.child("Error").child_value("Code");
  const std::string_view region = response.header("x-amz-bucket-region");
  const bool is_word =
      !code.empty() && code.size() <= 64 && std::ranges::all_of(code, absl::ascii_isalpha);
  return Error(response.status == 401 || response.status == 403
                   ? absl::StatusCode::kPermissionDenied
               : response.status == 404 ? absl::StatusCode::kNotFound
                                        : absl::StatusCode::kUnavailable,
               "HTTP ", response.status, is_word ? absl::StrCat(" (", code, ")") : "",
               region.empty() || response.status > 400
                   ? ""
                   : absl::StrCat("; set AWS_REGION to ", absl::CHexEscape(region)));
}

std::string UrlEscape(std::string_view text, bool keep_slashes) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, std::string(text).c_str(), static_cast<int>(text.size())),
      curl_free);
  if (!escaped) throw std::bad_alloc();
  return keep_slashes ? absl::StrReplaceAll(escaped.get(), {{"%2F", "/"}}) : escaped.get();
}

std::string GetEnvironment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace ixform::internal
