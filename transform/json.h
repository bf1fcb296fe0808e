// Transforms as JSON: ndsel 1.0-draft.2 (github.com/d-v-b/ndsel), and TensorStore's form.
//
//   TransformFromJson({{"kind", "slice"}, {"start", {10}}, {"stop", {20}}, {"step", {2}}});

#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "ixform/transform/index_transform.h"
#include "nlohmann/json.hpp"

namespace ixform {

// Rewrites an ndsel message of any kind as its canonical body. It accepts any int64, and leaves
// index arrays unchecked. An error's message starts with ndsel's reason code and a colon.
absl::StatusOr<nlohmann::json> NormalizeNdsel(const nlohmann::json& message);

// A body with "kind" is ndsel, where an omitted lower bound is 0. One without is TensorStore's,
// where it is an implicit -inf unless "input_shape" is given.
absl::StatusOr<IndexTransform> TransformFromJson(const nlohmann::json& body);

// The canonical body, which TensorStore reads too. It spells out index arrays, so it refuses one
// of more than 2^27 elements.
absl::StatusOr<nlohmann::json> TransformToJson(const IndexTransform& transform);

}  // namespace ixform
