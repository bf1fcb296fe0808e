#include "ixform/storage/remote/gcs.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "ixform/storage/remote/bucket_store.h"
#include "ixform/storage/remote/environment.h"
#include "ixform/storage/remote/url.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

// Google heeds If-Match only in reads, and no condition in a multipart upload.
constexpr BucketDialect kGcsDialect{.version = "x-goog-generation",
                                    .if_version = "x-goog-if-generation-match",
                                    .unused_version = "9000000000000000000",
                                    .if_absent = "x-goog-if-generation-match: 0",
                                    .write_mark = "x-goog-meta-ixform-write",
                                    .has_conditional_multipart = false};

class Gcs : public Service {
 public:
  Gcs(std::string root, std::string_view token) : root_(std::move(root)) {
    if (!token.empty()) credentials_.headers = {absl::StrCat("Authorization: Bearer ", token)};
  }

  absl::StatusOr<Destination> Address(const HttpRequest& request) override {
    return Destination{UrlOf(root_, request), credentials_};
  }

 private:
  const std::string root_;
  Credentials credentials_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Store>> OpenGcsStore(const std::string& url,
                                                    const RemoteSetup& setup) {
  IXFORM_ASSIGN_OR_RETURN(BucketUrl place, BucketUrl::Parse(url));
  place.scheme = "gs";
  std::string endpoint = GetEnvironment({"STORAGE_EMULATOR_HOST"});
  if (!endpoint.empty()) {
    // As for Google's libraries, a bare host means HTTP.
    if (!absl::StrContains(endpoint, "://")) endpoint.insert(0, "http://");
    IXFORM_ASSIGN_OR_RETURN(const SplitUrl split,
                            At(SplitUrl::Parse(endpoint), "STORAGE_EMULATOR_HOST"));
    endpoint = split.base;
  }
  const bool has_own_header = std::ranges::any_of(setup.options.headers, [](const auto& header) {
    return absl::EqualsIgnoreCase(header.first, "authorization");
  });
  const std::string token =
      has_own_header ? ""
                     : GetEnvironment({"GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"});
  const std::string root = absl::StrCat(
      endpoint.empty() ? "https://storage.googleapis.com" : endpoint, "/", place.bucket);
  return MakeBucketStore(std::make_unique<Gcs>(root, absl::StripAsciiWhitespace(token)),
                         kGcsDialect, place, endpoint, setup);
}

}  // namespace ixform::internal
