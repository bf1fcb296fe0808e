#include "ixform/storage/remote/http_client.h"

#include <algorithm>
#include <pugixml.hpp>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/context/codecs.h"
#include "ixform/storage/context/io_lock.h"
#include "ixform/storage/remote/receiver.h"
#include "ixform/storage/remote/url.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr int kMostRedirects = 10;
constexpr int kMostLessons = 3;
constexpr std::chrono::seconds kLongestRetryAfter{120};

bool MayPass(int status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

// Whether a server that sent this status is known not to have done what was asked.
bool HadNoEffect(int status) { return (status >= 300 && status < 500) || status == 503; }

absl::StatusOr<std::string> HeaderLine(std::string_view name, std::string_view value) {
  const auto is_token = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("!#$%&'*+-.^_`|~", c);
  };
  if (name.empty() || !std::ranges::all_of(name, is_token)) {
    return InvalidArgument("the name of a header is empty, or holds a space or a separator");
  }
  if (value.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos) {
    return InvalidArgument("the header ", name, " holds a line break or a null character");
  }
  if (absl::EqualsIgnoreCase(name, "range") || absl::StartsWithIgnoreCase(name, "if-")) {
    return InvalidArgument("the header ", name, " is for ixform to set");
  }
  // This is how libcurl spells an empty value.
  return value.empty() ? absl::StrCat(name, ";") : absl::StrCat(name, ": ", value);
}

absl::Status Decompress(HttpResponse& response, Index most_bytes) {
  const std::string coding = response.coding();
  if (coding.empty() || response.range != ByteRange{0, response.total}) return absl::OkStatus();
  const std::string_view name = coding == "x-gzip"    ? std::string_view("gzip")
                                : coding == "deflate" ? std::string_view("zlib")
                                                      : std::string_view(coding);
  CodecInput input{DataType::Of<std::uint8_t>(), {}};
  const absl::StatusOr<MadeCodec> made = MakeZarrCodec(Context(), name, Json::object(), input);
  if (!made.ok()) return DataLoss("the server sent Content-Encoding: ", coding, ", unasked");
  std::string plain;
  for (Index capacity = 4 * response.total + 4096; !response.body.empty(); capacity *= 4) {
    plain.resize(std::min(capacity, most_bytes));
    const absl::StatusOr<Index> size =
        made->codec->Decode(AsBytes(response.body), AsMutableBytes(plain));
    if (size.ok()) {
      plain.resize(*size);
      break;
    }
    if (!absl::IsOutOfRange(size.status())) return At(size.status(), "Content-Encoding");
    if (capacity >= most_bytes) {
      return DataLoss("the response inflates past the limit of ", most_bytes, " bytes");
    }
  }
  response.body = std::move(plain);
  response.total = std::ssize(response.body);
  response.range = {0, response.total};
  response.headers.erase("content-encoding");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const HttpClient>> HttpClient::Create(
    std::unique_ptr<Service> service, std::string_view origin, const RemoteOptions& options) {
  auto client = std::make_shared<HttpClient>();
  client->service_ = std::move(service);
  client->link_ = Link::To(origin);
  client->options_ = options;
  client->options_.requests_in_flight = std::max(options.requests_in_flight, 1);
  for (const auto& [name, value] : options.headers) {
    IXFORM_ASSIGN_OR_RETURN(client->headers_.emplace_back(), HeaderLine(name, value));
  }
  return client;
}

absl::StatusOr<HttpResponse> HttpClient::Send(const HttpRequest& request) const {
  const IoWait wait;
  // The sendings that may have taken effect.
  int times_sent = 0;
  for (int attempt = 1;; ++attempt) {
    absl::StatusOr<HttpResponse> response = Attempt(request, times_sent);
    std::chrono::seconds retry_after{0};
    if (response.ok()) {
      if (!MayPass(response->status) && !service_->AsksForRetry(request, *response)) {
        IXFORM_RETURN_IF_ERROR(Decompress(*response, MostReplyBytes(request)));
        return response;
      }
      retry_after = response->retry_after;
      response = Refusal(*response);
    }
    if (retry_after > kLongestRetryAfter) {
      return Error(absl::StatusCode::kUnavailable, response.status().message(), ": try again in ",
                   retry_after.count(), " seconds");
    }
    const bool timed_out = absl::IsDeadlineExceeded(response.status());
    if (timed_out) ++attempt;
    if (!timed_out && !absl::IsUnavailable(response.status())) return response;
    if (attempt >= options_.attempts) return response;
    IXFORM_RETURN_IF_ERROR(Pause(retry_after + BackOff(attempt)));
  }
}

absl::StatusOr<HttpResponse> HttpClient::SendOnce(const HttpRequest& request) const {
  int times_sent = 0;
  return Attempt(request, times_sent);
}

absl::StatusOr<HttpResponse> HttpClient::Attempt(const HttpRequest& request,
                                                 int& times_sent) const {
  for (int lessons = 0;; ++lessons) {
    IXFORM_ASSIGN_OR_RETURN(Destination destination, service_->Address(request));
    std::ranges::copy(headers_, std::back_inserter(destination.credentials.headers));
    IXFORM_ASSIGN_OR_RETURN(HttpResponse response, Follow(destination, request, times_sent));
    response.may_be_repeat = times_sent > 1;
    if (HadNoEffect(response.status)) --times_sent;
    if (lessons == kMostLessons || !service_->Learn(destination, response)) return response;
  }
}

// libcurl would follow redirects too, but would take all headers but Authorization to other hosts.
absl::StatusOr<HttpResponse> HttpClient::Follow(Destination destination, const HttpRequest& request,
                                                int& times_sent) const {
  const Link::Time start = std::chrono::steady_clock::now();
  std::chrono::microseconds latency{0};
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    IXFORM_ASSIGN_OR_RETURN(HttpResponse response,
                            Exchange(destination, request, options_.timeout, times_sent));
    latency += response.latency;
    if (request.method != "GET") return response;
    if (response.redirect.empty()) {
      link_->Record(start, std::chrono::steady_clock::now(), latency, response.range.size);
      return response;
    }
    const bool stays_safe =
        response.redirect.starts_with("https://") || destination.url.starts_with("http://");
    if (!stays_safe) return absl::UnknownError("the server redirects away from HTTPS");
    if (OriginOf(response.redirect) != OriginOf(destination.url)) destination.credentials = {};
    destination.url = response.redirect;
  }
  return absl::UnknownError(absl::StrCat("more than ", kMostRedirects, " redirects"));
}

std::chrono::duration<double> HttpClient::BackOff(int attempt) const {
  // Jitter keeps writers that collided from colliding again.
  std::random_device random;
  const double jitter = std::uniform_real_distribution(0.5, 1.0)(random);
  return options_.first_backoff * (1 << std::min(attempt - 1, 5)) * jitter;
}

std::string UrlOf(std::string_view base, const HttpRequest& request) {
  return absl::StrCat(base, "/", UrlEscape(request.key, /*keep_slashes=*/true),
                      request.query.empty() ? "" : "?", request.query);
}

std::string ErrorField(const HttpResponse& response, const char* name) {
  pugi::xml_document xml;
  xml.load_buffer(response.body.data(), response.body.size());
  const std::string_view text = xml.child("Error").child_value(name);
  const auto is_of_word = [](char c) { return absl::ascii_isalnum(c) || c == '-'; };
  return text.size() <= 64 && std::ranges::all_of(text, is_of_word) ? std::string(text) : "";
}

absl::Status Refusal(const HttpResponse& response) {
  std::string message = absl::StrCat("HTTP ", response.status);
  if (const std::string code = ErrorField(response, "Code"); !code.empty()) {
    absl::StrAppend(&message, " (", code, ")");
  }
  if (response.status == 401 || response.status == 403) return absl::PermissionDeniedError(message);
  return response.status == 404 ? absl::NotFoundError(message) : absl::UnavailableError(message);
}

}  // namespace ixform::internal
