#include "ixform/storage/remote/http_store.h"

#include <curl/curl.h>

#include <algorithm>

#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/scatter/pattern.h"
#include "ixform/storage/store/keys.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

// About what arrives in the time of a round trip.
constexpr Index kMergeGap = Index{256} << 10;

bool Holds(const HttpResponse& response, ByteRange range) {
  return range.offset >= response.offset &&
         range.end() <= response.offset + std::ssize(response.body);
}

void CopyOut(const HttpResponse& response, const ReadRequest& request) {
  std::ranges::copy(
      AsBytes(response.body).subspan(request.offset - response.offset, request.into.size()),
      request.into.begin());
}

// The first response pins the version, and serves the reads that lie inside it.
class HttpHandle : public Handle {
 public:
  HttpHandle(const HttpClient& client, HttpRequest request, HttpResponse first)
      : client_(client), request_(std::move(request)), first_(std::move(first)) {
    // If-Match never matches a weak tag.
    if (const std::string_view tag = first_.header("etag");
        !tag.empty() && !tag.starts_with("W/")) {
      request_.headers.push_back(absl::StrCat("If-Match: ", tag));
    }
  }

  Index size() const override { return first_.total; }
  const std::byte* data() const override {
    return Holds(first_, {0, size()}) ? AsBytes(first_.body).data() : nullptr;
  }

  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    std::vector<ReadRequest> missing;
    std::vector<ByteRange> ranges;
    for (const ReadRequest& request : requests) {
      const ByteRange range{request.offset, std::ssize(request.into)};
      if (range.size > 0 && Holds(first_, range)) {
        CopyOut(first_, request);
      } else if (range.size > 0) {
        missing.push_back(request);
        ranges.push_back(range);
      }
    }
    if (missing.empty()) return absl::OkStatus();
    MergeRanges(kMergeGap, ranges);
    std::ranges::sort(missing, {}, &ReadRequest::offset);
    IXFORM_RETURN_IF_ERROR(ParallelFor(
        std::ssize(ranges), client_.options.requests_in_flight, [&](Index i) -> absl::Status {
          IXFORM_ASSIGN_OR_RETURN(const HttpResponse response, Fetch(ranges[i]));
          auto request =
              std::ranges::lower_bound(missing, ranges[i].offset, {}, &ReadRequest::offset);
          for (; request != missing.end() && request->offset < ranges[i].end(); ++request)
            CopyOut(response, *request);
          return absl::OkStatus();
        }));
    if (!first_.header("etag").empty() || first_.body.empty()) return absl::OkStatus();
    // With no tag, the evidence is that what was read first, such as a shard's index, still stands.
    IXFORM_ASSIGN_OR_RETURN(const HttpResponse again,
                            Fetch({first_.offset, std::ssize(first_.body)}));
    return again.body.compare(first_.offset - again.offset, first_.body.size(), first_.body) == 0
               ? absl::OkStatus()
               : Changed();
  }

 private:
  static absl::Status Changed() {
    return absl::AbortedError("the object changed while it was being read");
  }

  absl::StatusOr<HttpResponse> Fetch(ByteRange range) const {
    HttpRequest request = request_;
    request.range = range;
    IXFORM_ASSIGN_OR_RETURN(HttpResponse response, client_.Send(request));
    if (response.status == 404 || response.status == 412 || response.status == 416)
      return Changed();
    if (response.status != 200 && response.status != 206) return Refusal(response);
    // Not every server heeds If-Match.
    const char* version = first_.header("etag").empty() ? "last-modified" : "etag";
    if (response.total != first_.total || response.header(version) != first_.header(version))
      return Changed();
    if (!Holds(response, range))
      return DataLoss("the server sent other bytes than those asked for");
    return response;
  }

  const HttpClient& client_;
  HttpRequest request_;
  const HttpResponse first_;
};

}  // namespace

absl::StatusOr<SplitUrl> SplitUrl::Parse(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const CURLUcode result =
      curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_ALLOW_SPACE | CURLU_URLENCODE);
  if (result != CURLUE_OK || url.find('\0') != std::string::npos)
    return InvalidArgument("the URL is malformed: ", curl_url_strerror(result));
  const auto take = [&](CURLUPart part, unsigned flags) {
    char* text = nullptr;
    curl_url_get(parsed.get(), part, &text, flags);
    std::string copy = text != nullptr ? text : "";
    curl_free(text);
    curl_url_set(parsed.get(), part, nullptr, 0);
    return copy;
  };
  SplitUrl split{.query = take(CURLUPART_QUERY, 0),
                 .user = take(CURLUPART_USER, CURLU_URLDECODE),
                 .password = take(CURLUPART_PASSWORD, CURLU_URLDECODE)};
  take(CURLUPART_FRAGMENT, 0);
  split.base = take(CURLUPART_URL, 0);
  split.base.resize(split.base.find_last_not_of('/') + 1);
  return split;
}

Store::Traits HttpStore::traits() const {
  return {std::max(client_.options.requests_in_flight, 1), kMergeGap};
}

HttpRequest HttpStore::RequestFor(std::string_view key) const {
  return {.url = absl::StrCat(url_.base, "/", UrlEscape(key, /*keep_slashes=*/true),
                              url_.query.empty() ? "" : "?", url_.query),
          .headers = headers_};
}

absl::StatusOr<std::optional<HttpResponse>> HttpStore::Get(std::string_view key,
                                                           ByteRange range) const {
  IXFORM_RETURN_IF_ERROR(CheckKey(key));
  HttpRequest request = RequestFor(key);
  if (range != kWholeObject && range.size > 0) request.range = range;
  IXFORM_ASSIGN_OR_RETURN(HttpResponse response, client_.Send(request));
  // The object is shorter than the range, or the server does not know this form of range.
  if (request.range && (response.status == 416 || response.status == 400 || response.status == 501))
    return Get(key, kWholeObject);
  if (response.status == 200 || response.status == 206) return response;
  if (response.status == 404 && response.body.find("<Code>NoSuchBucket<") == std::string::npos)
    return std::nullopt;
  return Refusal(response);
}

std::unique_ptr<Handle> HttpStore::MakeHandle(std::string_view key, HttpResponse first) const {
  return std::make_unique<HttpHandle>(client_, RequestFor(key), std::move(first));
}

absl::StatusOr<std::unique_ptr<Handle>> HttpStore::Open(std::string_view key,
                                                        ByteRange first_read) const {
  IXFORM_ASSIGN_OR_RETURN(std::optional<HttpResponse> first, Get(key, first_read));
  return first ? MakeHandle(key, *std::move(first)) : nullptr;
}

}  // namespace internal

void AddRemoteStores(Context& context, const RemoteOptions& options) {
  const auto open_http =
      [options](const std::string& url) -> absl::StatusOr<std::shared_ptr<Store>> {
    IXFORM_ASSIGN_OR_RETURN(const internal::SplitUrl split, internal::SplitUrl::Parse(url));
    return std::make_shared<internal::HttpStore>(
        internal::HttpClient{options, split.user, split.password}, split);
  };
  context.AddStore("http", open_http);
  context.AddStore("https", open_http);
  context.AddStore(
      "s3", [options](const std::string& url) { return internal::OpenS3Store(url, options); });
}

}  // namespace ixform
