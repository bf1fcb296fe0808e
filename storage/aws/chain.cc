#include "ixform/storage/aws/chain.h"

#include <aws/auth/credentials.h>
#include <aws/common/string.h>
#include <aws/io/channel_bootstrap.h>
#include <aws/io/event_loop.h>
#include <aws/io/host_resolver.h>
#include <aws/io/tls_channel_handler.h>
#include <aws/sdkutils/aws_profile.h>

#include <future>
#include <memory>

#include "absl/strings/match.h"
#include "ixform/storage/base/wait.h"
#include "ixform/storage/remote/environment.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {
namespace {

template <auto kRelease>
struct Releaser {
  void operator()(auto* object) const { kRelease(object); }
};
template <typename T, auto kRelease>
using Owned = std::unique_ptr<T, Releaser<kRelease>>;

using Provider = Owned<aws_credentials_provider, aws_credentials_provider_release>;
using AwsString = Owned<aws_string, aws_string_destroy>;
using Collection = Owned<aws_profile_collection, aws_profile_collection_release>;

aws_allocator* Allocator() {
  static aws_allocator* const allocator = [] {
    aws_auth_library_init(aws_default_allocator());
    return aws_default_allocator();
  }();
  return allocator;
}

std::string ToString(aws_byte_cursor text) {
  return text.len == 0 ? "" : std::string(reinterpret_cast<const char*>(text.ptr), text.len);
}

// The files "config" and "credentials", and the profile that the environment chooses.
class Profiles {
 public:
  Profiles()
      : name_(aws_string_c_str(AwsString(aws_get_profile_name(Allocator(), nullptr)).get())) {
    const Collection config = Read(aws_get_config_file_path, AWS_PST_CONFIG);
    const Collection keys = Read(aws_get_credentials_file_path, AWS_PST_CREDENTIALS);
    merged_.reset(aws_profile_collection_new_from_merge(Allocator(), config.get(), keys.get()));
  }

  const std::string& name() const { return name_; }
  aws_profile_collection* merged() const { return merged_.get(); }
  bool exists() const { return Find(name_) != nullptr; }
  std::string Get(const char* property) const { return Get(name_, property); }
  bool Has(const char* property) const { return !Get(property).empty(); }

  // Whether its role is assumed, in the end, with the key of a container or an instance.
  bool LeadsToMetadata() const {
    constexpr int kLongestChain = 32;
    std::string name = name_;
    for (int i = 0; i < kLongestChain && !name.empty(); ++i, name = Get(name, "source_profile")) {
      const std::string source = Get(name, "credential_source");
      if (!source.empty()) return !absl::EqualsIgnoreCase(source, "Environment");
    }
    return false;
  }

 private:
  static Collection Read(decltype(aws_get_config_file_path) find, aws_profile_source_type type) {
    const AwsString path(find(Allocator(), nullptr));
    if (!path) return nullptr;
    return Collection(aws_profile_collection_new_from_file(Allocator(), path.get(), type));
  }

  const aws_profile* Find(const std::string& name) const {
    const AwsString key(aws_string_new_from_c_str(Allocator(), name.c_str()));
    return merged_ ? aws_profile_collection_get_profile(merged_.get(), key.get()) : nullptr;
  }

  std::string Get(const std::string& name, const char* property) const {
    const aws_profile* profile = Find(name);
    if (profile == nullptr) return "";
    const AwsString key(aws_string_new_from_c_str(Allocator(), property));
    const aws_profile_property* found = aws_profile_get_property(profile, key.get());
    return found == nullptr ? "" : aws_string_c_str(aws_profile_property_get_value(found));
  }

  const std::string name_;
  Collection merged_;
};

// What providers need for their requests. They keep it alive for as long as they use it.
class Network {
 public:
  Network() : loops_(aws_event_loop_group_new_default(Allocator(), 1, nullptr)) {
    if (!loops_) throw std::bad_alloc();
    const aws_host_resolver_default_options resolving{.max_entries = 4, .el_group = loops_.get()};
    resolver_.reset(aws_host_resolver_new_default(Allocator(), &resolving));
    const aws_client_bootstrap_options options{.event_loop_group = loops_.get(),
                                               .host_resolver = resolver_.get()};
    bootstrap_.reset(aws_client_bootstrap_new(Allocator(), &options));
  }

  aws_client_bootstrap* bootstrap() const { return bootstrap_.get(); }

  // Made only when asked for, since it reads all the system's certificates.
  aws_tls_ctx* Tls() {
    aws_tls_ctx_options options;
    aws_tls_ctx_options_init_default_client(&options, Allocator());
    tls_.reset(aws_tls_client_ctx_new(Allocator(), &options));
    aws_tls_ctx_options_clean_up(&options);
    return tls_.get();
  }

 private:
  Owned<aws_event_loop_group, aws_event_loop_group_release> loops_;
  Owned<aws_host_resolver, aws_host_resolver_release> resolver_;
  Owned<aws_client_bootstrap, aws_client_bootstrap_release> bootstrap_;
  Owned<aws_tls_ctx, aws_tls_ctx_release> tls_;
};

absl::Status Failure(int error) { return absl::PermissionDeniedError(aws_error_str(error)); }

using Answer = std::promise<absl::StatusOr<AwsKey>>;

void OnAnswer(aws_credentials* found, int error, void* state) {
  const std::unique_ptr<Answer> answer(static_cast<Answer*>(state));
  if (found == nullptr) return answer->set_value(Failure(error));
  AwsKey key{{ToString(aws_credentials_get_access_key_id(found)),
              ToString(aws_credentials_get_secret_access_key(found)),
              ToString(aws_credentials_get_session_token(found))}};
  // A key that never expires has the largest number.
  const std::uint64_t expiry = aws_credentials_get_expiration_timepoint_seconds(found);
  if (expiry < std::uint64_t{1} << 33) {
    key.expiry = std::chrono::system_clock::from_time_t(static_cast<time_t>(expiry));
  }
  answer->set_value(std::move(key));
}

// Takes over `made`, which is null if the provider could not be made.
absl::StatusOr<AwsKey> Ask(aws_credentials_provider* made) {
  const Provider provider(made);
  if (!provider) return Failure(aws_last_error());
  // The callback owns it, since it may come after an interrupted caller has left.
  auto* answer = new Answer;
  std::future<absl::StatusOr<AwsKey>> future = answer->get_future();
  if (aws_credentials_provider_get_credentials(made, OnAnswer, answer) != AWS_OP_SUCCESS) {
    delete answer;
    return Failure(aws_last_error());
  }
  const auto wait_for = [&](auto time) {
    return future.wait_for(time) == std::future_status::ready;
  };
  IXFORM_RETURN_IF_ERROR(Await(wait_for).status());
  return future.get();
}

absl::StatusOr<AwsKey> AskWebIdentity(const Profiles& profiles) {
  Network network;
  const aws_credentials_provider_sts_web_identity_options options{
      .bootstrap = network.bootstrap(),
      .config_profile_collection_cached = profiles.merged(),
      .tls_ctx = network.Tls()};
  return Ask(aws_credentials_provider_new_sts_web_identity(Allocator(), &options));
}

absl::StatusOr<AwsKey> AskSingleSignOn() {
  Network network;
  const aws_credentials_provider_sso_options options{.bootstrap = network.bootstrap(),
                                                     .tls_ctx = network.Tls()};
  return Ask(aws_credentials_provider_new_sso(Allocator(), &options));
}

absl::StatusOr<AwsKey> AskProfile(const Profiles& profiles) {
  const Network network;
  const aws_credentials_provider_profile_options options{
      .profile_collection_cached = profiles.merged(), .bootstrap = network.bootstrap()};
  return Ask(aws_credentials_provider_new_profile(Allocator(), &options));
}

absl::StatusOr<AwsKey> AskProcess(const Profiles& profiles) {
  const aws_credentials_provider_process_options options{.config_profile_collection_cached =
                                                             profiles.merged()};
  return Ask(aws_credentials_provider_new_process(Allocator(), &options));
}

absl::StatusOr<AwsKey> AskContainer() {
  Network network;
  const aws_credentials_provider_ecs_environment_options options{.bootstrap = network.bootstrap(),
                                                                 .tls_ctx = network.Tls()};
  return Ask(aws_credentials_provider_new_ecs_from_environment(Allocator(), &options));
}

absl::StatusOr<AwsKey> AskInstance() {
  const Network network;
  const std::string endpoint = GetEnvironment({"AWS_EC2_METADATA_SERVICE_ENDPOINT"});
  const aws_credentials_provider_imds_options options{
      .bootstrap = network.bootstrap(),
      .imds_endpoint = aws_byte_cursor_from_c_str(endpoint.c_str())};
  absl::StatusOr<AwsKey> key = Ask(aws_credentials_provider_new_imds(Allocator(), &options));
  // Nothing says that this is an instance, so no answer is no error.
  return absl::IsPermissionDenied(key.status()) ? AwsKey() : key;
}

}  // namespace

S3Profile ReadAwsProfile() {
  const Profiles profiles;
  return {.region = profiles.Get("region"), .endpoint = profiles.Get("endpoint_url")};
}

// aws-c-auth's own chain cannot leave the metadata services out, and hides why a source failed.
absl::StatusOr<AwsKey> AskAwsChain(bool may_ask_metadata) {
  const Profiles profiles;
  const std::string profile = absl::StrCat("the AWS profile \"", profiles.name(), "\"");
  if (!profiles.exists() && profiles.name() != "default") {
    return InvalidArgument(profile, " does not exist");
  }
  const bool is_container = !GetEnvironment({"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
                                             "AWS_CONTAINER_CREDENTIALS_FULL_URI"})
                                 .empty();
  const bool has_metadata =
      is_container ||
      !absl::EqualsIgnoreCase(GetEnvironment({"AWS_EC2_METADATA_DISABLED"}), "true");
  const bool has_web_identity = profiles.Has("web_identity_token_file");

  if (profiles.LeadsToMetadata() && !(may_ask_metadata && has_metadata)) return AwsKey();
  if (profiles.Has("aws_access_key_id") || (profiles.Has("role_arn") && !has_web_identity)) {
    return At(AskProfile(profiles), profile);
  }
  if (has_web_identity || !GetEnvironment({"AWS_WEB_IDENTITY_TOKEN_FILE"}).empty()) {
    return At(AskWebIdentity(profiles), "the AWS web identity");
  }
  if (profiles.Has("sso_account_id")) return At(AskSingleSignOn(), profile, ": single sign-on");
  if (profiles.Has("credential_process")) return At(AskProcess(profiles), profile);
  if (!may_ask_metadata || !has_metadata) return AwsKey();
  return is_container ? At(AskContainer(), "the container's AWS credentials") : AskInstance();
}

}  // namespace ixform::internal
