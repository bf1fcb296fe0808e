#include "ixform/storage/store/write_fence.h"

#include <utility>

namespace ixform::internal {
namespace {

thread_local const WriteFence::Watcher* innermost_watcher = nullptr;

}  // namespace

WriteFence::WriteFence(const Watcher& watcher)
    : outer_(std::exchange(innermost_watcher, &watcher)) {}

WriteFence::~WriteFence() { innermost_watcher = outer_; }

bool WriteFence::IsUp() { return innermost_watcher != nullptr; }

absl::Status WriteFence::Check() {
  return IsUp() ? innermost_watcher->CheckNotReplaced() : absl::OkStatus();
}

bool WriteFence::IsOutlived() { return IsUp() && innermost_watcher->IsGone(); }

}  // namespace ixform::internal
