// The old names of RemakeStep.

#pragma once

#include "ixform/storage/compute/recipes.h"

namespace ixform::internal {

inline constexpr auto RemakeConcat = RemakeStep;
inline constexpr auto RemakeConverted = RemakeStep;
inline constexpr auto RemakeDownsampled = RemakeStep;
inline constexpr auto RemakeRelabelled = RemakeStep;

}  // namespace ixform::internal
