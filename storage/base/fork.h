// What lets a child that was forked in the middle of I/O go on working.

#pragma once

#include <mutex>

namespace ixform::internal {

// A mutex that fork() waits for, so that a child finds it free and what it guards whole. Its
// holder must not take, create or destroy another.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
};

// Changes in a forked child, which must then drop the threads and connections that it inherited.
int ForkGeneration();

// Opens a file that forked children do not keep open, since they would share its lock.
int OpenUninherited(const char* path, int flags);
void CloseUninherited(int descriptor);

}  // namespace ixform::internal
