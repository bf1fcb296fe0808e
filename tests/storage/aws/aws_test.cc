// The chain of credentials. Its metadata services are mocks on loopback.

#include "ixform/storage/aws.h"

#include <atomic>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "tests/storage/remote/loopback.h"

namespace ixform::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

class AwsChain : public testing::Test {
 protected:
  void Configure(const std::string& text) const { std::ofstream(config_path_) << text; }

  static std::string KeyFound(bool may_ask_metadata) {
    const absl::StatusOr<S3Credentials> key = FindAwsCredentials(may_ask_metadata);
    return key.ok() ? key->access_key_id : key.status().ToString();
  }

  Reply Answer(const Request& request) {
    if (is_down_) return {404};
    if (request.path == "latest/api/token") return {200, "token"};
    if (request.path.ends_with("security-credentials/")) return {200, "role"};
    const std::string expiry = absl::FormatTime(
        "%Y-%m-%dT%H:%M:%SZ", absl::Now() + absl::Seconds(lifetime_.load()), absl::UTCTimeZone());
    return {200,
            absl::StrCat(R"({"Code": "Success", "AccessKeyId": "id)", ++keys_,
                         R"(", "SecretAccessKey": "secret", "Token": "session", "Expiration": ")",
                         expiry, "\"}")};
  }

  std::atomic<int> keys_ = 0;
  std::atomic<int> lifetime_ = 3600;
  std::atomic<bool> is_down_ = false;
  LoopbackServer metadata_{[this](const Request& request) { return Answer(request); }};

  const std::string config_path_ =
      testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
  const Variable config_{"AWS_CONFIG_FILE", config_path_};
  const Variable credentials_{"AWS_SHARED_CREDENTIALS_FILE", config_path_ + ".none"};
  const Variable instance_{"AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata_.url()};
  const Variable no_container_{"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", ""};
};

TEST_F(AwsChain, ReadsTheChosenProfile) {
  Configure(
      "[default]\naws_access_key_id = first\naws_secret_access_key = secret\n"
      "[profile other]\naws_access_key_id = second\naws_secret_access_key = secret\n");
  EXPECT_EQ(KeyFound(true), "first");
  const Variable other("AWS_PROFILE", "other");
  EXPECT_EQ(KeyFound(true), "second");
  const Variable mistyped("AWS_PROFILE", "othre");
  EXPECT_THAT(KeyFound(true), HasSubstr("\"othre\" does not exist"));
  EXPECT_THAT(metadata_.TakeRequests(), IsEmpty());
}

TEST_F(AwsChain, ReadsTheRegionAndEndpointOfTheChosenProfile) {
  Configure("[default]\nregion = eu-north-1\n[profile other]\nendpoint_url = http://127.0.0.1\n");
  EXPECT_EQ(FindAwsProfile().region, "eu-north-1");
  const Variable other("AWS_PROFILE", "other");
  EXPECT_EQ(FindAwsProfile().region, "");
  EXPECT_EQ(FindAwsProfile().endpoint, "http://127.0.0.1");
}

TEST_F(AwsChain, RunsACredentialProcessAndReportsItsFailure) {
  Configure(
      "[default]\ncredential_process = echo "
      R"('{"Version": 1, "AccessKeyId": "made", "SecretAccessKey": "secret"}')"
      "\n[profile broken]\ncredential_process = false\n");
  EXPECT_EQ(KeyFound(false), "made");
  const Variable broken("AWS_PROFILE", "broken");
  EXPECT_THAT(KeyFound(false), HasSubstr("the AWS profile \"broken\""));
}

TEST_F(AwsChain, AsksTheInstanceOnlyIfPermittedAndOnlyOnce) {
  EXPECT_EQ(KeyFound(false), "");
  {
    const Variable disabled("AWS_EC2_METADATA_DISABLED", "true");
    EXPECT_EQ(KeyFound(true), "");
  }
  EXPECT_THAT(metadata_.TakeRequests(), IsEmpty());
  EXPECT_EQ(KeyFound(true), "id1");
  EXPECT_EQ(KeyFound(true), "id1");
}

TEST_F(AwsChain, IsAnonymousWhereTheInstanceHasNoRole) {
  is_down_ = true;
  EXPECT_EQ(KeyFound(true), "");
  EXPECT_THAT(metadata_.TakeRequests(), testing::Not(IsEmpty()));
}

TEST_F(AwsChain, RenewsTheKeyOfAContainerBeforeItExpires) {
  const Variable container("AWS_CONTAINER_CREDENTIALS_FULL_URI", metadata_.url() + "/container");
  lifetime_ = 2;
  EXPECT_EQ(KeyFound(false), "");
  EXPECT_EQ(KeyFound(true), "id1");
  absl::SleepFor(absl::Seconds(1));
  EXPECT_EQ(KeyFound(true), "id2");
  EXPECT_EQ(metadata_.TakeRequests().at(0).path, "container");
}

}  // namespace
}  // namespace ixform::test
