#include "ixform/storage/remote/s3.h"

#include <algorithm>
#include <atomic>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/remote/bucket_store.h"
#include "ixform/storage/remote/environment.h"
#include "ixform/storage/remote/url.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

constexpr BucketDialect kS3Dialect{.version = "etag",
                                   .if_version = "If-Match",
                                   .if_absent = "If-None-Match: *",
                                   .write_mark = "x-amz-meta-ixform-write",
                                   .has_conditional_multipart = true};

// Where buckets have turned out to be, so that only the first request to each goes astray.
class Regions {
 public:
  static Regions& Get() {
    static auto* const regions = new Regions;
    return *regions;
  }

  std::string Find(const std::string& bucket, const std::string& otherwise) {
    const std::scoped_lock lock(mutex_);
    const auto found = regions_.find(bucket);
    return found == regions_.end() ? otherwise : found->second;
  }

  void Set(const std::string& bucket, const std::string& region) {
    constexpr size_t kMostBuckets = 1024;
    const std::scoped_lock lock(mutex_);
    if (regions_.size() >= kMostBuckets) regions_.clear();
    regions_[bucket] = region;
  }

 private:
  ForkSafeMutex mutex_;
  std::map<std::string, std::string> regions_;
};

// Whether Amazon has refused an anonymous request of this process.
std::atomic<bool> was_refused = false;

struct S3Settings {
  std::string bucket;
  std::string endpoint;  // Empty for Amazon's.
  std::string region;    // Where to ask first.
  bool requester_pays;
  S3CredentialFinder find_credentials;
};

class S3 : public Service {
 public:
  explicit S3(S3Settings settings)
      : settings_(std::move(settings)), name_(settings_.endpoint + "/" + settings_.bucket) {}

  absl::StatusOr<Destination> Address(const HttpRequest& request) override {
    Destination destination{.region = Regions::Get().Find(name_, settings_.region)};
    destination.url = UrlOf(RootIn(destination.region), request);
    const bool may_ask_metadata = settings_.endpoint.empty() && was_refused;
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
    if (region.empty()) region = ErrorField(response, "Region");
    if (!IsHostLabel(region) || region == tried.region) return false;
    Regions::Get().Set(name_, region);
    return true;
  }

  bool AsksForRetry(const HttpRequest& request, const HttpResponse& response) const override {
    // The end of a multipart upload can fail after its 200 has been sent.
    if (response.status == 200) {
      return request.method == "POST" && response.body.find("<Error>") != std::string::npos;
    }
    return response.status == 400 && ErrorField(response, "Code") == "RequestTimeout";
  }

 private:
  std::string RootIn(const std::string& region) const {
    if (!settings_.endpoint.empty()) return name_;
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
    was_refused = true;
    const absl::StatusOr<S3Credentials> key = settings_.find_credentials(true);
    // The next attempt reports an error.
    return !key.ok() || !key->access_key_id.empty();
  }

  const S3Settings settings_;
  const std::string name_;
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
                                                   const RemoteOptions& options) {
  IXFORM_ASSIGN_OR_RETURN(const BucketUrl place, BucketUrl::Parse(url));
  S3Settings settings{.bucket = place.bucket,
                      .region = GetEnvironment({"AWS_REGION", "AWS_DEFAULT_REGION"}),
                      .requester_pays = options.requester_pays};
  if (settings.region.empty()) settings.region = "us-east-1";
  if (!IsHostLabel(settings.region)) {
    return InvalidArgument("AWS_REGION is not the name of a region");
  }
  if (const std::string endpoint = GetEnvironment({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
      !endpoint.empty()) {
    IXFORM_ASSIGN_OR_RETURN(const SplitUrl split,
                            At(SplitUrl::Parse(endpoint), "AWS_ENDPOINT_URL"));
    settings.endpoint = split.base;
  }
  IXFORM_ASSIGN_OR_RETURN(settings.find_credentials, ChooseCredentials(options));
  return MakeBucketStore(std::make_unique<S3>(settings), kS3Dialect, place, settings.endpoint,
                         options);
}

}  // namespace ixform::internal
