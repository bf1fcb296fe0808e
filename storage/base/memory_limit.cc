#include "ixform/storage/base/memory_limit.h"

#include <algorithm>
#include <utility>

#include "ixform/storage/base/job.h"

namespace ixform::internal {

MemoryLimit::MemoryLimit(Index bytes)
    : outer_(std::exchange(ThisThread().inherited.memory_limit, Apply(bytes))) {}

MemoryLimit::~MemoryLimit() { ThisThread().inherited.memory_limit = outer_; }

Index MemoryLimit::Apply(Index bytes) {
  return std::min(bytes, ThisThread().inherited.memory_limit);
}

}  // namespace ixform::internal
