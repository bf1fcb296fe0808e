// A description as JSON, for recipes.

#pragma once

#include "ixform/storage/base/json_text.h"
#include "ixform/storage/source.h"

namespace ixform::internal {

// The parts of an info that a derived source uses. Stored pickles depend on this form.
Json InfoToJson(const SourceInfo& info);
absl::StatusOr<SourceInfo> InfoFromJson(const Json& saved);

}  // namespace ixform::internal
