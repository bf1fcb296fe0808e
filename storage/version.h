// The library's version.

#pragma once

#include <string_view>

namespace ixform {

inline constexpr std::string_view kVersion = "0.2.0";

}  // namespace ixform
