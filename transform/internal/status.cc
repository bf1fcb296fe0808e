#include "ixform/transform/internal/status.h"

namespace ixform::internal {

absl::Status WithPlace(const absl::Status& error, std::string_view place) {
  absl::Status placed(error.code(), absl::StrCat(place, ": ", error.message()));
  error.ForEachPayload(
      [&](std::string_view type, const absl::Cord& payload) { placed.SetPayload(type, payload); });
  return placed;
}

}  // namespace ixform::internal
