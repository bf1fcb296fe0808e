#include "ixform/storage/store/write_fence.h"

#include <utility>

#include "absl/cleanup/cleanup.h"

namespace ixform::internal {
namespace {

thread_local WriteFence* innermost_fence = nullptr;

// A watcher may itself write, as in renewing a claim.
auto LowerFence() {
  return absl::Cleanup(
      [fence = std::exchange(innermost_fence, nullptr)] { innermost_fence = fence; });
}

}  // namespace

WriteFence::WriteFence(const Watcher& watcher, bool expects_absent)
    : watcher_(watcher),
      expects_absent_(expects_absent),
      outer_(std::exchange(innermost_fence, this)) {}

WriteFence::~WriteFence() { innermost_fence = outer_; }

bool WriteFence::IsUp() { return innermost_fence != nullptr; }

bool WriteFence::ExpectsAbsent() { return IsUp() && innermost_fence->expects_absent_; }

absl::Status WriteFence::Check() {
  const WriteFence* const fence = innermost_fence;
  const auto lowered = LowerFence();
  return fence != nullptr ? fence->watcher_.CheckBeforeStoring() : absl::OkStatus();
}

bool WriteFence::IsOutlived() {
  WriteFence* const fence = innermost_fence;
  if (fence == nullptr) return false;
  const auto lowered = LowerFence();
  fence->end_.Update(fence->watcher_.CheckAfterStoring());
  return !fence->end_.ok();
}

}  // namespace ixform::internal
