// The standard places where AWS's own tools find credentials, at the price of linking aws-c-auth.
//
//   Context context = FullContext({.s3_credentials = FindAwsCredentials,
//                                  .s3_profile = FindAwsProfile});

#pragma once

#include "absl/status/statusor.h"
#include "ixform/storage/remote.h"

namespace ixform {

// Tries a profile (keys, a role, single sign-on or a credential process), a web identity and, if
// `may_ask_metadata`, the container or else the instance. Finding none is no error, unless the
// environment or the profile names a source that then fails.
//
// What it finds is kept, and renewed before it expires. It is thread-safe.
absl::StatusOr<S3Credentials> FindAwsCredentials(bool may_ask_metadata);

// The `region` and `endpoint_url` of the profile that the environment chooses.
S3Profile FindAwsProfile();

}  // namespace ixform
