// The words for options, which Python and the selection text share.

#pragma once

#include <algorithm>
#include <string_view>

#include "ixform/storage/computed.h"
#include "ixform/transform/internal/status.h"

namespace ixform::internal {

// By the values of their enumerations. Stored pickles depend on them.
inline constexpr std::string_view kDownsampleMethodNames[] = {"stride", "mean",   "min",
                                                              "max",    "median", "mode"};
inline constexpr std::string_view kStatisticNames[] = {"sum", "mean",  "var", "std", "min",
                                                       "max", "count", "any", "all"};
inline constexpr std::string_view kPadModeNames[] = {"constant", "edge", "wrap", "reflect",
                                                     "symmetric"};

template <typename Enum>
absl::StatusOr<Enum> ParseName(std::string_view what, absl::Span<const std::string_view> names,
                               std::string_view name) {
  const auto* found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  return InvalidArgument("the ", what, " \"", name, "\" is not one of ",
                         absl::StrJoin(names, ", "));
}

}  // namespace ixform::internal
