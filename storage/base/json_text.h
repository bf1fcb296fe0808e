// JSON as real writers save it: with bare NaN and Infinity, and with numbers in quotes.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ixform/storage/base/limits.h"
#include "ixform/transform/internal/arithmetic.h"
#include "nlohmann/json.hpp"

namespace ixform::internal {

using Json = nlohmann::json;

// Enforces the limits on size and nesting.
absl::StatusOr<Json> ParseJson(std::string_view text, Index most_bytes = kMaxMetadataBytes);

// Writes numbers that are not finite as Python does, so that ParseJson gets them back.
std::string DumpJson(const Json& value, int indent = -1);

// The start of a value, for messages.
std::string Brief(const Json& value);

// Null if `object` is no object, or lacks the key.
const Json& Member(const Json& object, std::string_view key);

// 3, 3.0, "3" and true are all numbers.
std::optional<Wide> ToInteger(const Json& value);
std::optional<double> ToReal(const Json& value);

// Equality in which NaN equals NaN.
bool SameJson(const Json& a, const Json& b);

// Empty unless `value` is a string.
std::string ToText(const Json& value);

// An option that only guides encoding, so that a strange one need not stop a read.
int IntegerOption(const Json& options, std::string_view key, int fallback);

}  // namespace ixform::internal
