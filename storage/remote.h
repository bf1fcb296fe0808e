// Stores at http://, https://, s3:// and gs:// URLs.
//
//   AddRemoteStores(context);
//   absl::StatusOr<View> era5 = Open("s3://bucket/era5.zarr/temperature", context);
//
// HTTP is read-only. A user name, password or query in the URL goes with each request to that host,
// and into no message. So do cookies, and a host's entry in .netrc. Buckets take their endpoint and
// keys from the environment when a store is opened, and are anonymous without any; docs/remote.md
// lists the variables.

#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "ixform/storage/context.h"

namespace ixform {

// With no key, requests are anonymous.
struct S3Credentials {
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;
};

// It is called before each request, from several threads at once, so it keeps and renews what it
// finds. `may_ask_metadata` permits asking the metadata service of a container or an instance, and
// is true only once Amazon's own endpoint has refused an anonymous request.
using S3CredentialFinder = std::function<absl::StatusOr<S3Credentials>(bool may_ask_metadata)>;

// What a profile of AWS's tools says besides its key. Each is empty if it is not set.
struct S3Profile {
  std::string region;
  std::string endpoint;
};

struct RemoteOptions {
  int requests_in_flight = 64;

  // How often a request is sent before its failure is reported. A time-out counts as two.
  int attempts = 6;

  // The wait before the second attempt. Each later wait is about twice the one before.
  std::chrono::milliseconds first_backoff{100};

  // How long connecting may take, and how long a transfer may stand still.
  std::chrono::seconds timeout{15};

  // Names and values for each request. They follow no redirect or reference to another origin.
  std::vector<std::pair<std::string, std::string>> headers;

  // Takes 403 for an absent object, as a bucket that may not be listed means it.
  bool forbidden_is_absent = false;

  // Agrees to pay for requests to S3 buckets that ask for it.
  bool requester_pays = false;

  // A larger object goes to S3 in parts of this size. Amazon takes none below 5 MiB.
  Index part_bytes = Index{64} << 20;

  // Asked when the environment holds no key. FindAwsCredentials, in aws.h, is the standard chain.
  S3CredentialFinder s3_credentials;

  // Asked when a store is opened, for what the environment does not say. See FindAwsProfile.
  std::function<S3Profile()> s3_profile;

  // Promises that no other process writes the same arrays meanwhile. Without it, a server that does
  // not honour conditions takes only whole chunks and shards, and no append.
  bool sole_writer = false;
};

// Cookies, the regions of buckets and all else that servers teach stay with this context and its
// copies.
void AddRemoteStores(Context& context, const RemoteOptions& options = {});

}  // namespace ixform
