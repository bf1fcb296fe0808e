// The part of ndsel's normalisation that also serves TensorStore's JSON.

#pragma once

#include "absl/status/statusor.h"
#include "nlohmann/json.hpp"

namespace ixform::internal {

// The canonical form of a transform body that has no "kind", under TensorStore's defaults.
absl::StatusOr<nlohmann::json> NormalizeTensorStoreJson(const nlohmann::json& body);

}  // namespace ixform::internal
