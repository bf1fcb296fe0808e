// Collects one reply from libcurl's callbacks, and holds it to the limits.

#pragma once

#include <optional>
#include <string_view>

#include "ixform/storage/remote/exchange.h"

namespace ixform::internal {

// The most that a reply to `request` may hold, before and after it is decompressed.
Index MostReplyBytes(const HttpRequest& request);

class Receiver {
 public:
  explicit Receiver(const HttpRequest& request) : request_(request) {}

  absl::Status AddHeader(std::string_view line);
  absl::Status AddBody(std::string_view data);

  // Whether the rest of the body is of no use, so that the transfer should stop.
  bool has_enough() const { return window_ && received_ >= window_->end(); }

  Index received() const { return received_; }

  absl::StatusOr<HttpResponse> Finish() &&;

 private:
  absl::Status StartBody();

  const HttpRequest& request_;
  HttpResponse response_;
  bool has_started_ = false;
  Index length_ = 0;
  Index received_ = 0;
  std::optional<ByteRange> window_;  // What is kept of a large object whose server ignored Range.
};

}  // namespace ixform::internal
