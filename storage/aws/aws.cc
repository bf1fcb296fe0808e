#include "ixform/storage/aws.h"

#include <algorithm>
#include <optional>

#include "ixform/storage/aws/chain.h"
#include "ixform/storage/base/fork.h"
#include "ixform/storage/context/io_lock.h"
#include "ixform/storage/remote/environment.h"
#include "ixform/transform/internal/status.h"

namespace ixform {
namespace internal {
namespace {

using Clock = std::chrono::system_clock;

// How long an answer stands, since files change and instances get roles.
constexpr Clock::duration kLongestKept = std::chrono::minutes(5);

// How soon a renewal that failed is tried again, while the old key is still good.
constexpr Clock::duration kAfterFailure = std::chrono::seconds(10);

// All that decides where the chain looks.
std::string Settings() {
  std::string settings;
  for (const char* name :
       {"HOME", "AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_ROLE_ARN",
        "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_EC2_METADATA_DISABLED",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT"}) {
    absl::StrAppend(&settings, GetEnvironment({name}), "\n");
  }
  return settings;
}

// The last answer to one of the two questions.
class KeptKey {
 public:
  explicit KeptKey(bool may_ask_metadata) : may_ask_metadata_(may_ask_metadata) {}

  absl::StatusOr<S3Credentials> Get() {
    const std::string settings = Settings();
    std::optional<Answer> answer = Last(settings);
    if (answer && Clock::now() < answer->renewal) return answer->key.credentials;
    IXFORM_RETURN_IF_ERROR(renewing_.Hold([&] {
      answer = Last(settings);
      return answer && Clock::now() < answer->renewal ? absl::OkStatus() : Renew(settings, answer);
    }));
    return answer->key.credentials;
  }

 private:
  struct Answer {
    std::string settings;
    AwsKey key;
    Clock::time_point renewal;
  };

  std::optional<Answer> Last(const std::string& settings) {
    const std::scoped_lock lock(mutex_);
    return last_ && last_->settings == settings ? last_ : std::nullopt;
  }

  absl::Status Renew(const std::string& settings, std::optional<Answer>& answer) {
    const absl::StatusOr<AwsKey> key = AskAwsChain(may_ask_metadata_);
    const Clock::time_point now = Clock::now();
    if (key.ok()) {
      // Halfway, so that no key expires while a request that it signed is under way.
      answer = {settings, *key, now + std::min(kLongestKept, (key->expiry - now) / 2)};
    } else if (answer && !absl::IsCancelled(key.status()) &&
               now + kAfterFailure < answer->key.expiry) {
      answer->renewal = now + kAfterFailure;
    } else {
      return key.status();
    }
    const std::scoped_lock lock(mutex_);
    last_ = answer;
    return absl::OkStatus();
  }

  const bool may_ask_metadata_;
  IoLock renewing_;
  ForkSafeMutex mutex_;
  std::optional<Answer> last_;
};

}  // namespace
}  // namespace internal

absl::StatusOr<S3Credentials> FindAwsCredentials(bool may_ask_metadata) {
  return internal::NoThrow([&] {
    static auto* const local = new internal::KeptKey(false);
    static auto* const any = new internal::KeptKey(true);
    return (may_ask_metadata ? any : local)->Get();
  });
}

S3Profile FindAwsProfile() { return internal::ReadAwsProfile(); }

}  // namespace ixform
