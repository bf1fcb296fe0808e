// Settings from environment variables.

#pragma once

#include <cstdlib>
#include <initializer_list>
#include <string>

namespace ixform::internal {

// The value of the first variable that is set and not empty, or else an empty string.
inline std::string GetEnvironment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

}  // namespace ixform::internal
