// Sends requests to one service: follows redirects, and retries those that may yet succeed.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ixform/storage/remote.h"
#include "ixform/storage/remote/exchange.h"
#include "ixform/storage/remote/link.h"

namespace ixform::internal {

// How a service is addressed, and what its replies mean. It is called from several threads at once.
class Service {
 public:
  virtual ~Service() = default;

  // Called for each attempt.
  virtual absl::StatusOr<Destination> Address(const HttpRequest& request) = 0;

  // Whether a reply has taught it to address the request better, so that it is sent again at once.
  virtual bool Learn(const Destination& /*tried*/, const HttpResponse& /*response*/) {
    return false;
  }

  // Whether a reply asks for a later attempt, although its status does not.
  virtual bool AsksForRetry(const HttpRequest& /*request*/,
                            const HttpResponse& /*response*/) const {
    return false;
  }
};

class HttpClient {
 public:
  // `origin` names the link that the service is reached over.
  static absl::StatusOr<std::shared_ptr<const HttpClient>> Create(std::unique_ptr<Service> service,
                                                                  std::string_view origin,
                                                                  const RemoteOptions& options);

  // Any final answer is a response, a 404 too. A compressed body that came whole is decompressed.
  absl::StatusOr<HttpResponse> Send(const HttpRequest& request) const;

  // The same with no retry, for what is not worth waiting for.
  absl::StatusOr<HttpResponse> SendOnce(const HttpRequest& request) const;

  // The wait before attempt number `attempt`, the first retry being 1.
  std::chrono::duration<double> BackOff(int attempt) const;

  const RemoteOptions& options() const { return options_; }
  LinkSpeed speed() const { return link_->speed(); }

 private:
  absl::StatusOr<HttpResponse> Attempt(const HttpRequest& request, int& times_sent) const;
  absl::StatusOr<HttpResponse> Follow(Destination destination, const HttpRequest& request,
                                      int& times_sent) const;

  std::unique_ptr<Service> service_;
  std::shared_ptr<Link> link_;
  RemoteOptions options_;
  std::vector<std::string> headers_;
};

// The URL of a request to the service whose root is at `base`.
std::string UrlOf(std::string_view base, const HttpRequest& request);

// A field of the XML error that buckets send, such as "Code". Empty unless it is a single word,
// since the longer ones may quote credentials.
std::string ErrorField(const HttpResponse& response, const char* name);

// The error for a status that the caller did not expect.
absl::Status Refusal(const HttpResponse& response);

}  // namespace ixform::internal
