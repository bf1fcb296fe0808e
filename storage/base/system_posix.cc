#if !defined(__linux__) || defined(IXFORM_POSIX_ONLY)

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "ixform/storage/base/system.h"

namespace ixform::internal {
namespace {

// The thread that loads the library is taken for the main one.
pthread_t main_thread = [] {
  pthread_atfork(nullptr, nullptr, [] { main_thread = pthread_self(); });
  return pthread_self();
}();

int Unsupported() {
  errno = ENOTSUP;
  return -1;
}

}  // namespace

int CountAllowedCores() {
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

std::optional<int> CoreQuota(const std::string& /*root*/) { return std::nullopt; }

bool IsMainThread() { return pthread_equal(pthread_self(), main_thread) != 0; }

std::string NameOfMachine() { return ""; }

ProcessState StateOfProcess(int /*id*/) { return {}; }

int OpenWithoutLinks(const std::string& /*path*/, int /*flags*/) { return Unsupported(); }

std::optional<int> UnnamedFileFlag() { return std::nullopt; }

bool NameFile(int /*descriptor*/, const std::string& /*name*/) { return false; }

ssize_t ReadScattered(int descriptor, absl::Span<const iovec> parts, off_t offset) {
  return pread(descriptor, parts[0].iov_base, parts[0].iov_len, offset);
}

ssize_t ReadScatteredIfCached(int /*descriptor*/, absl::Span<const iovec> /*parts*/,
                              off_t /*offset*/) {
  return Unsupported();
}

ssize_t CopyWithoutSignals(absl::Span<const iovec> /*from*/, absl::Span<const iovec> /*to*/) {
  return Unsupported();
}

bool IsInMemory(int /*descriptor*/) { return false; }

int StatAfresh(const std::string& path, struct stat& status) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return -1;
  const int result = fstat(descriptor, &status);
  close(descriptor);
  return result;
}

int StatAfresh(int descriptor, struct stat& status) { return fstat(descriptor, &status); }

}  // namespace ixform::internal

#endif
