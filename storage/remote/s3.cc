#include "ixform/storage/remote/s3.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "ixform/storage/remote/bucket_store.h"
#include "ixform/storage/remote/bucket_xml.h"
#include "ixform/storage/remote/environment.h"
#include "ixform/storage/remote/url.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr BucketDialect kS3Dialect{.version = "etag",
                                   .if_version = "If-Match",
                                   .unused_version = R"("00000000000000000000000000000000")",
                                   .if_absent = "If-None-Match: *",
                                   .write_mark = "x-amz-meta-ixform-write",
                                   .has_conditional_multipart = true};

struct S3Settings {
  std::string bucket;
  std::string endpoint;  // Empty for Amazon's.
  std::string region;    // Where to ask first.
  bool requester_pays;
  S3CredentialFinder find_credentials;
  std::shared_ptr<Lessons> lessons;
  std::shared_ptr<BucketLessons> about_bucket;
};

class S3 : public Service {
 public:
  explicit S3(S3Settings settings) : settings_(std::move(settings)) {}

  absl::StatusOr<Destination> Address(const HttpRequest& request) override {
    Destination destination{.region = settings_.about_bucket->region.Get()};
    if (destination.region.empty()) destination.region = settings_.region;
    destination.url = UrlOf(RootIn(destination.region), request);
    const bool may_ask_metadata =
        settings_.endpoint.empty() && settings_.lessons->amazon_has_refused;
    IXFORM_ASSIGN_OR_RETURN(const S3Credentials key, settings_.find_credentials(may_ask_metadata));
    Credentials& credentials = destination.credentials;
    if (settings_.requester_pays)
      credentials.headers.emplace_back("x-amz-request-payer: requester");
    if (key.access_key_id.empty()) return destination;
    if (!std::ranges::all_of(key.access_key_id, absl::ascii_isgraph)) {
      return InvalidArgument("AWS_ACCESS_KEY_ID holds a space or a line break");
    }
    credentials.user = key.access_key_id;
    credentials.password = key.secret_access_key;
    credentials.signature_scope = absl::StrCat("aws:amz:", destination.region, ":s3");
    if (!key.session_token.empty()) {
      credentials.headers.push_back("x-amz-security-token: " + key.session_token);
    }
    return destination;
  }

  bool Learn(const Destination& tried, const HttpResponse& response) override {
    if (response.status == 403) return tried.credentials.user.empty() && FindsKeyAfterRefusal();
    if (response.status != 301 && response.status != 307 && response.status != 400) return false;
    std::string region(response.header("x-amz-bucket-region"));
    if (region.empty()) region = ErrorField(response.body, "Region");
    if (!IsHostLabel(region) || region == tried.region) return false;
    settings_.about_bucket->region.Set(region);
    return true;
  }

  // Until its name has spread, a new bucket sends requests on to an address in its own region.
  bool IsOwnRedirect(const HttpResponse& response) const override {
    if (response.status != 307 || ErrorField(response.body, "Code") != "TemporaryRedirect") {
      return false;
    }
    const std::string host = "." + HostOf(response.redirect);
    if (!settings_.endpoint.empty()) return host.ends_with("." + HostOf(settings_.endpoint));
    return host.ends_with(".amazonaws.com") || host.ends_with(".amazonaws.com.cn");
  }

 private:
  std::string RootIn(const std::string& region) const {
    if (!settings_.endpoint.empty()) return settings_.endpoint + "/" + settings_.bucket;
    const std::string host =
        absl::StrCat("s3.", region, ".amazonaws.com", region.starts_with("cn-") ? ".cn" : "");
    // Amazon's certificate does not cover bucket names with dots as hosts.
    return settings_.bucket.find_first_of("._") == std::string::npos
               ? absl::StrCat("https://", settings_.bucket, ".", host)
               : absl::StrCat("https://", host, "/", settings_.bucket);
  }

  // Outside Amazon's cloud, asking for an instance's key takes a time-out, which readers of public
  // buckets are spared. Such a key is of no use at another endpoint.
  bool FindsKeyAfterRefusal() const {
    if (!settings_.endpoint.empty()) return false;
    settings_.lessons->amazon_has_refused = true;
    const absl::StatusOr<S3Credentials> key = settings_.find_credentials(true);
    // The next attempt reports an error.
    return !key.ok() || !key->access_key_id.empty();
  }

  const S3Settings settings_;
};

absl::StatusOr<S3CredentialFinder> ChooseCredentials(const RemoteOptions& options) {
  bool is_unsigned = false;
  if (!absl::SimpleAtob(GetEnvironment({"AWS_NO_SIGN_REQUEST"}), &is_unsigned)) is_unsigned = false;
  S3Credentials key;
  if (!is_unsigned) {
    key = {GetEnvironment({"AWS_ACCESS_KEY_ID"}), GetEnvironment({"AWS_SECRET_ACCESS_KEY"}),
           GetEnvironment({"AWS_SESSION_TOKEN"})};
    if (key.access_key_id.empty() && options.s3_credentials) return options.s3_credentials;
    if (!key.access_key_id.empty() && key.secret_access_key.empty()) {
      return InvalidArgument("AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not");
    }
  }
  return S3CredentialFinder([key](bool /*may_ask_metadata*/) { return key; });
}

}  // namespace

absl::StatusOr<std::shared_ptr<Store>> OpenS3Store(const std::string& url,
                                                   const RemoteSetup& setup) {
  const RemoteOptions& options = setup.options;
  IXFORM_ASSIGN_OR_RETURN(const BucketUrl place, BucketUrl::Parse(url));
  const S3Profile profile = options.s3_profile ? options.s3_profile() : S3Profile();
  S3Settings settings{.bucket = place.bucket,
                      .endpoint = GetEnvironment({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}),
                      .region = GetEnvironment({"AWS_REGION", "AWS_DEFAULT_REGION"}),
                      .requester_pays = options.requester_pays,
                      .lessons = setup.lessons};
  if (settings.region.empty()) settings.region = profile.region;
  if (settings.region.empty()) settings.region = "us-east-1";
  if (!IsHostLabel(settings.region)) {
    return InvalidArgument("AWS_REGION, or the profile's region, is not the name of a region");
  }
  if (settings.endpoint.empty()) settings.endpoint = profile.endpoint;
  if (!settings.endpoint.empty()) {
    IXFORM_ASSIGN_OR_RETURN(
        const SplitUrl split,
        At(SplitUrl::Parse(settings.endpoint), "AWS_ENDPOINT_URL, or the profile's endpoint_url"));
    settings.endpoint = split.base;
  }
  settings.about_bucket = setup.lessons->About(place.At(settings.endpoint));
  IXFORM_ASSIGN_OR_RETURN(settings.find_credentials, ChooseCredentials(options));
  return MakeBucketStore(std::make_unique<S3>(settings), kS3Dialect, place, settings.endpoint,
                         setup);
}

}  // namespace ixform::internal
