// Sends requests to one service: follows redirects, and retries those that may yet succeed.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ixform/storage/remote.h"
#include "ixform/storage/remote/exchange.h"
#include "ixform/storage/remote/lessons.h"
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

  // Whether a redirect leads to another address of the service itself, so that the credentials,
  // and writes, follow it.
  virtual bool IsOwnRedirect(const HttpResponse& /*response*/) const { return false; }
};

// Where the redirects for one object have led, so that its other ranges go straight there.
struct Shortcut {
  SharedText url;
  IoLock renewing;
  const std::chrono::steady_clock::time_point made = std::chrono::steady_clock::now();
};

class HttpClient {
 public:
  // `origin` names the link that the service is reached over.
  static absl::StatusOr<std::shared_ptr<const HttpClient>> Create(std::unique_ptr<Service> service,
                                                                  std::string_view origin,
                                                                  const RemoteSetup& setup);

  // Any final answer is a response, a 404 too. A compressed body that came whole is decompressed.
  absl::StatusOr<HttpResponse> Send(const HttpRequest& request, Shortcut* shortcut = nullptr) const;

  // Sends a request once, also if the operation has been interrupted, and ignores the outcome.
  void SendToTidy(const HttpRequest& request) const;

  // The wait before attempt number `attempt`, the first retry being 1.
  std::chrono::duration<double> BackOff(int attempt) const;

  const RemoteOptions& options() const { return options_; }
  LinkSpeed speed() const { return link_->speed(); }

 private:
  absl::StatusOr<HttpResponse> Attempt(const HttpRequest& request, Shortcut* shortcut,
                                       int& times_sent) const;

  // Starts at `url`, or if that is empty at the service.
  absl::StatusOr<HttpResponse> Follow(std::string url, const HttpRequest& request,
                                      int& times_sent) const;

  // `url` with the credentials of `home` that may go there.
  Destination Toward(const Destination& home, const std::string& url, bool is_own) const;

  std::unique_ptr<Service> service_;
  std::shared_ptr<Link> link_;
  RemoteOptions options_;
  std::vector<std::string> headers_;
};

// The URL of a request to the service whose root is at `base`.
std::string UrlOf(std::string_view base, const HttpRequest& request);

// The error for a status that the caller did not expect.
absl::Status Refusal(const HttpResponse& response);

}  // namespace ixform::internal
