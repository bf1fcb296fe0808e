// Lowers the bytes in flight of single operations, whatever their contexts allow.

#pragma once

#include "ixform/transform/index.h"

namespace ixform::internal {

// While it lives, it applies to each read and write that this thread starts and waits for.
class MemoryLimit {
 public:
  explicit MemoryLimit(Index bytes);
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;
  ~MemoryLimit();

  // `bytes`, or the limit of the calling thread's work if that is lower.
  static Index Apply(Index bytes);

 private:
  Index outer_;
};

}  // namespace ixform::internal
