#include "ixform/storage/remote/http_store.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "ixform/storage/remote/bucket_xml.h"
#include "ixform/storage/remote/http_handle.h"
#include "ixform/storage/remote/url.h"
#include "ixform/storage/store/keys.h"
#include "ixform/storage/store/location.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// The service is asked again after this time, since it may lead to a newer object by then.
constexpr std::chrono::seconds kShortcutLife{60};

class WebServer : public Service {
 public:
  WebServer(SplitUrl url, std::shared_ptr<Lessons> lessons)
      : url_(std::move(url)), lessons_(std::move(lessons)) {}

  absl::StatusOr<Destination> Address(const HttpRequest& request) override {
    std::string url = url_.base;
    if (!request.key.empty()) url += "/" + UrlEscape(request.key, /*keep_slashes=*/true);
    if (!url_.query.empty()) url += "?" + url_.query;
    return Destination{.url = std::move(url),
                       .credentials = {.user = url_.user, .password = url_.password},
                       .cookies = &lessons_->cookies};
  }

 private:
  const SplitUrl url_;
  const std::shared_ptr<Lessons> lessons_;
};

// A server may choose the object by any of these. They come first, so that the identity of a store
// further down is this one with its path added.
std::string IdentityOf(const SplitUrl& url, const RemoteOptions& options) {
  std::string identity;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (value.empty()) return;
    absl::StrAppend(&identity, name, "=", UrlEscape(value, /*keep_slashes=*/false), " ");
  };
  add("?", url.query);
  add("@", url.user);
  for (const auto& [name, value] : options.headers) add(name, value);
  // Keys are not escaped, so neither is the path. But an escaped slash is not a slash.
  const UrlPath path(absl::StrReplaceAll(url.base, {{"%2F", "%252F"}, {"%2f", "%252F"}}));
  return absl::StrCat(identity, path.origin(), path.size() > 0 ? "/" : "",
                      path.Key(0, path.size()));
}

}  // namespace

Store::Traits HttpStore::traits() const {
  const int width = client_->options().requests_in_flight;
  const LinkSpeed speed = client_->speed();
  return {.requests_in_flight = width,
          .merge_gap = speed.MergeGap(width),
          .writable = false,
          .latency = speed.latency,
          .bandwidth = speed.bandwidth};
}

absl::StatusOr<std::unique_ptr<Handle>> HttpStore::Open(std::string_view key,
                                                        ByteRange first_read) const {
  IXFORM_ASSIGN_OR_RETURN(std::string full_key, FullKey(key));
  if (first_read != kWholeObject && first_read.offset >= 0) {
    // The rest of a long range then comes over several connections.
    first_read.size = std::clamp<Index>(first_read.size, 1, client_->speed().LongestRange());
  }
  std::shared_ptr<Shortcut> shortcut = shortcuts_.Find(full_key);
  if (shortcut && std::chrono::steady_clock::now() - shortcut->made > kShortcutLife)
    shortcut.reset();
  IXFORM_ASSIGN_OR_RETURN(std::optional<HttpResponse> first,
                          Get(full_key, first_read, shortcut.get()));
  if (!first) return nullptr;
  if (!shortcut && !first->reached_url.empty() && first->range.size < first->total) {
    shortcut = std::make_shared<Shortcut>();
    shortcut->url.Set(first->reached_url);
    // A look at one byte asks for the version, and a redirect within the origin is what an alias
    // such as "latest" does. Both are asked anew each time.
    const bool leads_elsewhere = OriginOf(first->reached_url) != OriginOf(place_.location);
    if (leads_elsewhere && first_read.size > 1) shortcuts_.Put(full_key, shortcut, 1);
  }
  return MakeHttpHandle(client_, std::move(full_key), *std::move(first), std::move(shortcut));
}

absl::StatusOr<std::string> HttpStore::FullKey(std::string_view key) const {
  IXFORM_RETURN_IF_ERROR(CheckKey(key));
  return absl::StrCat(place_.prefix, key);
}

absl::StatusOr<std::optional<HttpResponse>> HttpStore::Get(const std::string& full_key,
                                                           ByteRange range,
                                                           Shortcut* shortcut) const {
  HttpRequest request{.key = full_key};
  if (range != kWholeObject) request.range = range;
  IXFORM_ASSIGN_OR_RETURN(HttpResponse response, client_->Send(request, shortcut));
  if (MeansAbsent(response)) return std::nullopt;
  if (request.range) {
    // The object is shorter than the range, or the server does not know this form of range.
    const bool is_refused =
        response.status == 416 || response.status == 400 || response.status == 501;
    const bool is_of_no_use = response.status == 206 && (response.total == HttpResponse::kUnknown ||
                                                         !response.coding().empty());
    if (is_refused || is_of_no_use) return Get(full_key, kWholeObject, shortcut);
  }
  if (response.status != 200 && response.status != 206) return Refusal(response);
  // All of it was asked for, and the server does not say that there is more.
  if (response.total == HttpResponse::kUnknown) response.total = response.range.end();
  if (!response.coding().empty()) return DataLoss("the server compressed a part of the object");
  return response;
}

bool HttpStore::MeansAbsent(const HttpResponse& response) const {
  if (response.status == 404) return ErrorField(response.body, "Code") != "NoSuchBucket";
  if (response.status != 403 || !client_->options().forbidden_is_absent) return false;
  // A wrong, expired or missing key must not turn into fill values.
  if (response.lost_credentials) return false;
  const std::string code = ErrorField(response.body, "Code");
  return (code.empty() || code == "AccessDenied") &&
         response.body.find("expired") == std::string::npos;
}

absl::StatusOr<std::shared_ptr<Store>> OpenHttpStore(const std::string& url,
                                                     const RemoteSetup& setup) {
  const RemoteOptions& options = setup.options;
  IXFORM_ASSIGN_OR_RETURN(const SplitUrl split, SplitUrl::Parse(url));
  IXFORM_ASSIGN_OR_RETURN(std::shared_ptr<const HttpClient> client,
                          HttpClient::Create(std::make_unique<WebServer>(split, setup.lessons),
                                             OriginOf(split.base), setup));
  return std::make_shared<HttpStore>(std::move(client),
                                     HttpStore::Place{split.base, IdentityOf(split, options)});
}

}  // namespace ixform::internal
