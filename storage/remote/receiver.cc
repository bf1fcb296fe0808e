#include "ixform/storage/remote/receiver.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "ixform/storage/base/byte_text.h"
#include "ixform/storage/base/limits.h"
#include "ixform/storage/store/wave.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Up to this size, a whole object that came in place of a range is kept for later reads.
constexpr Index kKeptWhole = Index{64} << 20;

absl::Status Mismatch() {
  return absl::UnavailableError("the body does not match its Content-Range");
}

// "bytes 0-49/100", or "bytes 0-49/*" if the server does not know the size.
absl::Status ParseContentRange(HttpResponse& response) {
  const std::vector<std::string_view> parts =
      absl::StrSplit(response.header("content-range"), absl::ByAnyChar(" -/"));
  Index first = 0;
  Index last = 0;
  if (parts.size() != 4 || !absl::SimpleAtoi(parts[1], &first) ||
      !absl::SimpleAtoi(parts[2], &last) || last < first || last >= kMaxFiniteIndex) {
    return Mismatch();
  }
  if (parts[3] != "*" && (!absl::SimpleAtoi(parts[3], &response.total) || last >= response.total ||
                          response.total > kMaxFiniteIndex)) {
    return Mismatch();
  }
  response.range = {first, last - first + 1};
  return absl::OkStatus();
}

}  // namespace

Index MostReplyBytes(const HttpRequest& request) {
  constexpr Index kMostOfObject = MaxEncodedBytes(kMaxChunkBytes);
  constexpr Index kMostUnasked = Index{1} << 30;
  return request.range ? std::min(request.range->size, kMostOfObject) + kMostUnasked
                       : kMostOfObject;
}

absl::Status Receiver::AddHeader(std::string_view line) {
  if (line.starts_with("HTTP/")) {
    // After an interim reply, or a proxy's, the response starts again.
    response_ = {};
    if (!absl::SimpleAtoi(line.substr(line.find(' ') + 1, 3), &response_.status)) {
      return DataLoss("the reply is not HTTP");
    }
  } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    response_.headers[absl::AsciiStrToLower(line.substr(0, colon))] =
        absl::StripAsciiWhitespace(line.substr(colon + 1));
  }
  return absl::OkStatus();
}

absl::Status Receiver::StartBody() {
  has_started_ = true;
  if (!absl::SimpleAtoi(response_.header("content-length"), &length_)) length_ = 0;
  const std::optional<ByteRange>& wanted = request_.range;
  const bool is_plain = response_.coding().empty();
  if (response_.status == 206) {
    IXFORM_RETURN_IF_ERROR(ParseContentRange(response_));
    response_.is_in_place = is_plain && wanted && response_.range.offset == wanted->offset &&
                            response_.range.size <= std::ssize(request_.into);
  } else if (response_.status == 200 && wanted && is_plain && length_ > kKeptWhole) {
    window_ = Resolve(*wanted, length_);
  }
  if (!window_ && !response_.is_in_place) {
    response_.body.reserve(std::clamp<Index>(length_, 0, kKeptWhole));
  }
  return absl::OkStatus();
}

absl::Status Receiver::AddBody(std::string_view data) {
  if (!has_started_) IXFORM_RETURN_IF_ERROR(StartBody());
  const Index start = std::exchange(received_, received_ + std::ssize(data));
  if (response_.status == 206 && received_ > response_.range.size) return Mismatch();
  if (response_.is_in_place) {
    std::ranges::copy(AsBytes(data), request_.into.begin() + start);
    return absl::OkStatus();
  }
  if (window_) {
    const auto clamp = [&](Index position) {
      return std::clamp<Index>(position - start, 0, std::ssize(data));
    };
    data = data.substr(clamp(window_->offset), clamp(window_->end()) - clamp(window_->offset));
  } else if (const Index most = response_.status >= 300 ? kKeptWhole : MostReplyBytes(request_);
             std::max(length_, received_) > most) {
    return DataLoss("the response is past the limit of ", most, " bytes");
  }
  response_.body += data;
  return absl::OkStatus();
}

absl::StatusOr<HttpResponse> Receiver::Finish() && {
  if (!has_started_) IXFORM_RETURN_IF_ERROR(StartBody());
  if (response_.status == 206 && received_ != response_.range.size) return Mismatch();
  if (response_.status == 200) {
    response_.range = window_.value_or(ByteRange{0, received_});
    response_.total = window_ ? length_ : received_;
  }
  return std::move(response_);
}

}  // namespace ixform::internal
