// What POSIX does not offer, or offers only slowly. system_linux.cc has all that is particular to
// Linux. system_posix.cc serves other systems, and Linux if IXFORM_POSIX_ONLY is defined.
//
// A function that gives an int or an ssize_t fails as a system call does, with -1 and errno.

#pragma once

#include <sys/stat.h>
#include <sys/uio.h>

#include <optional>
#include <string>

#include "absl/types/span.h"

namespace ixform::internal {

// The cores that this process may run on.
int CountAllowedCores();

// The tightest CPU quota of this process's control group and those above it, in cores, rounded up.
// `root` is put before "/proc" and "/sys".
std::optional<int> CoreQuota(const std::string& root = "");

// Whether this is the thread that started the process, or that forked it.
bool IsMainThread();

// Names one boot and one container, among which a process's id is unique. Empty if unknown.
std::string NameOfMachine();

struct ProcessState {
  bool is_zombie = false;
  std::string start;  // Empty if it cannot be seen.
};
ProcessState StateOfProcess(int id);

// Fails if the path has a symbolic link in it, or if the system cannot rule that out.
int OpenWithoutLinks(const std::string& path, int flags);

// The flag that makes open() create a file without a name in a folder, and the way to name it.
std::optional<int> UnnamedFileFlag();
bool NameFile(int descriptor, const std::string& name);

// Reads some bytes into `parts`, in order.
ssize_t ReadScattered(int descriptor, absl::Span<const iovec> parts, off_t offset);

// The same from the page cache alone. It fails with EAGAIN if it would have to wait, and otherwise
// if the file system cannot tell.
ssize_t ReadScatteredIfCached(int descriptor, absl::Span<const iovec> parts, off_t offset);

// Copies within this process, as the kernel does: memory that cannot be touched, such as a mapping
// past the end of its file, ends the copy early. Returns the number of bytes.
ssize_t CopyWithoutSignals(absl::Span<const iovec> from, absl::Span<const iovec> to);

// Whether the file system is one whose reads seldom wait.
bool IsInMemory(int descriptor);

// As stat() and fstat(), but they ask the server of a network file system, as opening would. They
// fill in the device, the inode, the size and the times of change.
int StatAfresh(const std::string& path, struct stat& status);
int StatAfresh(int descriptor, struct stat& status);

}  // namespace ixform::internal
