#include "ixform/storage/base/process.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace ixform::internal {
namespace {

std::string FirstLine(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

struct ProcessState {
  bool is_zombie = false;
  std::string start;  // Empty if it cannot be seen.
};

ProcessState StateOf(int id) {
  // The fields are counted from the end of the program's name, which may hold anything.
  constexpr size_t kState = 1;
  constexpr size_t kStartTime = 20;
  const std::string line = FirstLine(absl::StrCat("/proc/", id, "/stat"));
  const std::vector<std::string> fields = absl::StrSplit(line.substr(line.rfind(')') + 1), ' ');
  if (fields.size() <= kStartTime) return {};
  return {fields[kState] == "Z", fields[kStartTime]};
}

}  // namespace

ProcessName ProcessName::Current() {
  std::error_code error;
  const std::string container = std::filesystem::read_symlink("/proc/self/ns/pid", error);
  const std::string boot = FirstLine("/proc/sys/kernel/random/boot_id");
  return {error || boot.empty() ? "" : absl::StrCat(boot, " ", container), getpid(),
          StateOf(getpid()).start};
}

bool ProcessName::HasEnded() const {
  if (id <= 0 || (kill(id, 0) != 0 && errno == ESRCH)) return true;
  const ProcessState now = StateOf(id);
  return now.is_zombie || (!now.start.empty() && now.start != start);
}

}  // namespace ixform::internal
