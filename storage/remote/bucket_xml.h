// The XML that buckets send and take.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace ixform::internal {

struct ListingPage {
  std::vector<std::string> names;  // Below the prefix.
  std::string next_token;          // Empty on the last page.
};

absl::StatusOr<ListingPage> ParseListingPage(std::string_view body, std::string_view prefix);

// A field of an error, such as "Code". Empty unless it is a single word, since the longer ones may
// quote credentials.
std::string ErrorField(std::string_view body, const char* name);

// From the reply to the start of a multipart upload. Empty if it has none.
std::string ParseUploadId(std::string_view body);

// Whether this is the whole reply of a multipart upload that has succeeded.
bool IsCompletedUpload(std::string_view body);

// The request that completes an upload whose parts have these entity tags.
std::string ListParts(const std::vector<std::string>& tags);

}  // namespace ixform::internal
