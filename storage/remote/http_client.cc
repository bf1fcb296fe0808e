#include "ixform/storage/remote/http_client.h"

#include <algorithm>
#include <future>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/base/retry.h"
#include "ixform/storage/base/wait.h"
#include "ixform/storage/context/codecs.h"
#include "ixform/storage/remote/bucket_xml.h"
#include "ixform/storage/remote/receiver.h"
#include "ixform/storage/remote/url.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr int kMostRedirects = 10;
constexpr int kMostLessons = 3;
constexpr std::chrono::seconds kLongestRetryAfter{120};

bool MayPass(const HttpResponse& response) {
  const int status = response.status;
  if (status == 400) return ErrorField(response.body, "Code") == "RequestTimeout";
  return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

// Gives a 200 that was sent ahead of the work the status that the outcome would have had.
void SettleStatus(const HttpRequest& request, HttpResponse& response) {
  if (request.has_result == nullptr || response.status != 200) return;
  if (request.has_result(response.body)) return;
  const std::string code = ErrorField(response.body, "Code");
  const bool is_conflict = code == "PreconditionFailed" || code == "ConditionalRequestConflict";
  response.status = is_conflict ? 412 : 500;
  if (code.empty()) response.body = "<Error><Code>ReplyCutShort</Code></Error>";
}

// Whether the end of a shortcut still serves the object, or says that it is busy.
bool StillLeadsThere(const absl::StatusOr<HttpResponse>& response) {
  if (!response.ok()) return absl::IsCancelled(response.status());
  // An expired link may redirect to a login.
  const bool is_served = response->status / 100 == 2 && response->reached_url.empty();
  return is_served || response->status == 429 || response->status == 503;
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
    std::unique_ptr<Service> service, std::string_view origin, const RemoteSetup& setup) {
  const RemoteOptions& options = setup.options;
  auto client = std::make_shared<HttpClient>();
  client->service_ = std::move(service);
  client->link_ = setup.lessons->LinkTo(origin);
  client->options_ = options;
  client->options_.requests_in_flight = std::max(options.requests_in_flight, 1);
  for (const auto& [name, value] : options.headers) {
    IXFORM_ASSIGN_OR_RETURN(client->headers_.emplace_back(), HeaderLine(name, value));
  }
  return client;
}

absl::StatusOr<HttpResponse> HttpClient::Send(const HttpRequest& request,
                                              Shortcut* shortcut) const {
  const IoWait wait;
  // The sendings that may have taken effect.
  int times_sent = 0;
  int failures = 0;
  std::chrono::seconds retry_after{0};
  const auto attempt = [&]() -> absl::StatusOr<HttpResponse> {
    if (failures > 0) IXFORM_RETURN_IF_ERROR(Sleep(retry_after + BackOff(failures)));
    absl::StatusOr<HttpResponse> response = Attempt(request, shortcut, times_sent);
    retry_after = response.ok() ? response->retry_after : std::chrono::seconds(0);
    if (!response.ok() || !MayPass(*response)) return response;
    if (retry_after <= kLongestRetryAfter) return Refusal(*response);
    return Error(absl::StatusCode::kUnavailable, Refusal(*response).message(), ": try again in ",
                 retry_after.count(), " seconds");
  };
  const auto is_worth_repeating = [&](const absl::Status& status) {
    // A time-out has taken so long that it counts twice.
    const bool timed_out = absl::IsDeadlineExceeded(status);
    failures += timed_out ? 2 : 1;
    return (timed_out || absl::IsUnavailable(status)) && failures < options_.attempts &&
           retry_after <= kLongestRetryAfter;
  };
  IXFORM_ASSIGN_OR_RETURN(HttpResponse response, RetryWhile(attempt, is_worth_repeating));
  IXFORM_RETURN_IF_ERROR(Decompress(response, MostReplyBytes(request)));
  return response;
}

void HttpClient::SendToTidy(const HttpRequest& request) const {
  // A thread of its own is outside the operation, which would send nothing more once interrupted.
  const auto send = [&] {
    int times_sent = 0;
    Follow("", request, times_sent).IgnoreError();
  };
  NoThrow([&] {
    std::async(std::launch::async, send).wait();
    return absl::OkStatus();
  }).IgnoreError();
}

absl::StatusOr<HttpResponse> HttpClient::Attempt(const HttpRequest& request, Shortcut* shortcut,
                                                 int& times_sent) const {
  if (shortcut == nullptr) return Follow("", request, times_sent);
  const auto ask_service = [&] {
    absl::StatusOr<HttpResponse> response = Follow("", request, times_sent);
    if (response.ok() && response->status / 100 == 2) shortcut->url.Set(response->reached_url);
    return response;
  };
  // Of the ranges that find it expired, one asks the service and the others take its answer.
  for (int turn = 0; turn < 2; ++turn) {
    const std::string url = shortcut->url.Get();
    if (url.empty()) break;
    absl::StatusOr<HttpResponse> response = Follow(url, request, times_sent);
    if (StillLeadsThere(response)) return response;
    bool has_asked = false;
    IXFORM_RETURN_IF_ERROR(shortcut->renewing.Hold([&] {
      has_asked = shortcut->url.Get() == url;
      if (has_asked) response = ask_service();
      return absl::OkStatus();
    }));
    if (has_asked) return response;
  }
  return ask_service();
}

// libcurl would follow redirects too, but would take all headers but Authorization to other hosts.
absl::StatusOr<HttpResponse> HttpClient::Follow(std::string url, const HttpRequest& request,
                                                int& times_sent) const {
  const Link::Time start = std::chrono::steady_clock::now();
  std::chrono::microseconds latency{0};
  IXFORM_ASSIGN_OR_RETURN(Destination home, service_->Address(request));
  bool is_own = false;
  for (int redirects = 0, lessons = 0; redirects <= kMostRedirects;) {
    const Destination destination = Toward(home, url.empty() ? home.url : url, is_own);
    IXFORM_ASSIGN_OR_RETURN(HttpResponse response,
                            Exchange(destination, request, options_.timeout, times_sent));
    SettleStatus(request, response);
    latency += response.latency;
    response.may_be_repeat = times_sent > 1;
    if (HadNoEffect(response.status)) --times_sent;
    if (lessons < kMostLessons && service_->Learn(home, response)) {
      ++lessons;
      url.clear();
      IXFORM_ASSIGN_OR_RETURN(home, service_->Address(request));
      continue;
    }
    const bool was_home = is_own || OriginOf(destination.url) == OriginOf(home.url);
    is_own = was_home && !response.redirect.empty() && service_->IsOwnRedirect(response);
    if (request.method != "GET" && !is_own) return response;
    if (response.redirect.empty()) {
      link_->Record(start, std::chrono::steady_clock::now(), latency, response.range.size);
      if (redirects > 0) response.reached_url = url;
      response.lost_credentials =
          !was_home && (!home.credentials.user.empty() || !home.credentials.headers.empty() ||
                        !headers_.empty());
      return response;
    }
    const bool stays_safe =
        response.redirect.starts_with("https://") || destination.url.starts_with("http://");
    if (!stays_safe) return absl::UnknownError("the server redirects away from HTTPS");
    url = response.redirect;
    ++redirects;
  }
  return absl::UnknownError(absl::StrCat("more than ", kMostRedirects, " redirects"));
}

Destination HttpClient::Toward(const Destination& home, const std::string& url, bool is_own) const {
  Destination destination = home;
  destination.url = url;
  if (OriginOf(url) == OriginOf(home.url)) {
    std::ranges::copy(headers_, std::back_inserter(destination.credentials.headers));
  } else if (!is_own) {
    destination.credentials = {};
  }
  return destination;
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

absl::Status Refusal(const HttpResponse& response) {
  std::string message = absl::StrCat("HTTP ", response.status);
  if (const std::string code = ErrorField(response.body, "Code"); !code.empty()) {
    absl::StrAppend(&message, " (", code, ")");
  }
  if (response.status == 401 || response.status == 403) return absl::PermissionDeniedError(message);
  return response.status == 404 ? absl::NotFoundError(message) : absl::UnavailableError(message);
}

}  // namespace ixform::internal
