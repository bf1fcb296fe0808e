#include "ixform/storage/remote/http_handle.h"

#include <curl/curl.h>

#include <algorithm>
#include <atomic>

#include "ixform/storage/base/buffer.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/base/parallel.h"
#include "ixform/storage/context/io_lock.h"
#include "ixform/storage/store/wave.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

absl::Status Changed() { return absl::AbortedError("the object changed while it was being read"); }

// The header that makes a request fail for any other version. Empty if the reply has no strong
// validator, without which ranges must not be combined (RFC 9110, 15.3.7.3).
std::string ConditionFor(const HttpResponse& response) {
  if (const std::string_view tag = response.header("etag"); IsStrongTag(tag)) {
    return absl::StrCat("If-Match: ", tag);
  }
  // A date is strong once its second has passed, since no later change can have it (8.8.2.2).
  const std::string modified(response.header("last-modified"));
  const time_t then = curl_getdate(modified.c_str(), nullptr);
  const time_t now = curl_getdate(std::string(response.header("date")).c_str(), nullptr);
  return then > 0 && now > then ? absl::StrCat("If-Unmodified-Since: ", modified) : "";
}

std::string ValidatorOf(const HttpResponse& response) {
  const std::string_view tag = response.header("etag");
  return absl::StrCat(tag, IsStrongTag(tag) ? "" : response.header("last-modified"));
}

class HttpHandle : public Handle {
 public:
  HttpHandle(std::shared_ptr<const HttpClient> client, std::string key, HttpResponse first,
             std::shared_ptr<Shortcut> shortcut)
      : client_(std::move(client)),
        key_(std::move(key)),
        first_(std::move(first)),
        shortcut_(std::move(shortcut)),
        condition_(ConditionFor(first_)) {}

  Index size() const override { return first_.total; }

  const std::byte* data() const override {
    return first_.range.size == size() ? AsBytes(first_.body).data() : nullptr;
  }

  std::string version() const override {
    return condition_.empty() ? "" : absl::StrCat(ValidatorOf(first_), " ", size());
  }

  absl::Status Read(absl::Span<const ReadRequest> requests) const override {
    std::vector<ReadRequest> missing;
    for (const ReadRequest& request : requests) {
      const ReadRequest rest = FillFrom(AsBytes(first_.body), first_.range.offset, request);
      if (!rest.into.empty()) missing.push_back(rest);
    }
    if (missing.empty()) return absl::OkStatus();
    if (condition_.empty()) return ReadFromWhole(missing);
    // A server that ignores Range starts from the first byte each time, so it is asked seldom.
    const bool heeds_ranges = first_.status == 206;
    if (!heeds_ranges && size() <= kMostKept && ++reads_ > 1) return ReadFromWhole(missing);

    const int width = client_->options().requests_in_flight;
    const LinkSpeed speed = client_->speed();
    const std::vector<Fetch> wave =
        heeds_ranges ? PlanWave(missing, speed.MergeGap(width), speed.LongestRange())
                     : PlanWave(missing, kMostSkipped, size());
    return ParallelFor(std::ssize(wave), width, [&](Index i) { return Run(wave[i]); });
  }

 private:
  // What lies between the parts of a fetch is held in memory with them.
  static constexpr Index kMostSkipped = Index{16} << 20;
  static constexpr Index kMostKept = Index{1} << 30;

  absl::Status Run(const Fetch& fetch) const {
    if (fetch.parts.size() == 1) return FetchRange(fetch.parts[0]);
    const Buffer fetched(fetch.range.size);
    IXFORM_RETURN_IF_ERROR(FetchRange({fetch.range.offset, fetched.span()}));
    for (const ReadRequest& part : fetch.parts) FillFrom(fetched.span(), fetch.range.offset, part);
    return absl::OkStatus();
  }

  // A server may send less than was asked for, and then is asked for the rest.
  absl::Status FetchRange(ReadRequest wanted) const {
    while (!wanted.into.empty()) {
      const Index size = std::ssize(wanted.into);
      IXFORM_ASSIGN_OR_RETURN(const HttpResponse response,
                              Send({.key = key_,
                                    .headers = {condition_},
                                    .range = ByteRange{wanted.offset, size},
                                    .into = wanted.into}));
      if (!response.coding().empty()) return DataLoss("the server compressed a part of the object");
      wanted = response.is_in_place
                   ? ReadRequest{response.range.end(), wanted.into.subspan(response.range.size)}
                   : FillFrom(AsBytes(response.body), response.range.offset, wanted);
      if (std::ssize(wanted.into) == size) {
        return DataLoss("the server sent other bytes than those asked for");
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<HttpResponse> Send(const HttpRequest& request) const {
    IXFORM_ASSIGN_OR_RETURN(HttpResponse response, client_->Send(request, shortcut_.get()));
    if (response.status == 404 || response.status == 412 || response.status == 416) {
      return Changed();
    }
    if (response.status != 200 && response.status != 206) return Refusal(response);
    // Not every server heeds a condition.
    if (response.total != size() && response.total != HttpResponse::kUnknown) return Changed();
    if (!condition_.empty() && ValidatorOf(response) != ValidatorOf(first_)) return Changed();
    return response;
  }

  absl::Status ReadFromWhole(absl::Span<const ReadRequest> requests) const {
    if (!has_whole_) {
      IXFORM_RETURN_IF_ERROR(
          whole_lock_.Hold([this] { return has_whole_ ? absl::OkStatus() : FetchWhole(); }));
    }
    for (const ReadRequest& request : requests) FillFrom(AsBytes(whole_), 0, request);
    return absl::OkStatus();
  }

  // What was read before is valid if the whole object, in one reply, still holds it.
  absl::Status FetchWhole() const {
    if (size() > kMaxChunkBytes) {
      return DataLoss(
          "the server gives no strong ETag and no Last-Modified, so the object must be ",
          "read whole, but its ", size(), " bytes are past the limit of ", kMaxChunkBytes);
    }
    const ByteRange all{0, size()};
    IXFORM_ASSIGN_OR_RETURN(HttpResponse response, Send({.key = key_, .range = all}));
    if (response.range != all) {
      IXFORM_ASSIGN_OR_RETURN(response, Send({.key = key_}));
    }
    if (response.range != all || !response.coding().empty()) {
      return DataLoss("the server sends only parts, and no strong ETag to match them by");
    }
    if (response.body.compare(first_.range.offset, first_.range.size, first_.body) != 0) {
      return Changed();
    }
    whole_ = std::move(response.body);
    has_whole_ = true;
    return absl::OkStatus();
  }

  const std::shared_ptr<const HttpClient> client_;
  const std::string key_;
  const HttpResponse first_;
  const std::shared_ptr<Shortcut> shortcut_;  // Null if there was no redirect.
  const std::string condition_;

  mutable std::atomic<Index> reads_ = 0;
  mutable IoLock whole_lock_;
  mutable std::string whole_;
  mutable std::atomic<bool> has_whole_ = false;
};

}  // namespace

std::unique_ptr<Handle> MakeHttpHandle(std::shared_ptr<const HttpClient> client, std::string key,
                                       HttpResponse first, std::shared_ptr<Shortcut> shortcut) {
  return std::make_unique<HttpHandle>(std::move(client), std::move(key), std::move(first),
                                      std::move(shortcut));
}

}  // namespace ixform::internal
