// Names a process, so that another can tell whether it has ended.

#pragma once

#include <string>

namespace ixform::internal {

struct ProcessName {
  static ProcessName Current();

  // Only for a name whose `machine` is that of the current process.
  bool HasEnded() const;

  std::string machine;  // Among which `id` is unique: one boot and one container. Empty if unknown.
  int id = 0;
  std::string start;  // Tells it from later processes with that id.

  friend bool operator==(const ProcessName&, const ProcessName&) = default;
};

}  // namespace ixform::internal
