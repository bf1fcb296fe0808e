#include "ixform/storage/appender.h"

#include <mutex>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/lost_writes.h"
#include "ixform/storage/dataset/append_target.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

using internal::AppendTarget;

struct Appender::State {
  State(AppendTarget target, Index memory) : target(std::move(target)), memory(memory) {}

  absl::Status Run(absl::FunctionRef<absl::Status()> work) {
    if (generation != internal::ForkGeneration())
      return absl::FailedPreconditionError("the appender belongs to the parent process");
    const std::scoped_lock lock(mutex);
    return failure.ok() ? internal::NoThrow(work) : failure;
  }

  absl::Status Append(const Group& dataset) {
    if (is_closed) return absl::FailedPreconditionError("the appender is closed");
    IXFORM_ASSIGN_OR_RETURN(AppendTarget::Steps steps, target.Prepare(dataset));
    Index bytes = 0;
    for (const View& view : steps)
      bytes +=
          std::min(internal::SaturatingProduct(view.shape(), view.dtype().item_size()), memory);
    if (bytes < memory) {
      for (View& view : steps) {
        IXFORM_ASSIGN_OR_RETURN(view, internal::LoadVariable(view));
      }
      if (bytes > memory - held_bytes) IXFORM_RETURN_IF_ERROR(Flush());
      IXFORM_ASSIGN_OR_RETURN(const bool is_reserved, target.Reserve(steps));
      if (is_reserved) {
        held.push_back(std::move(steps));
        held_bytes += bytes;
        return target.IsChunkComplete() ? Flush() : absl::OkStatus();
      }
    }
    IXFORM_RETURN_IF_ERROR(Flush());
    absl::Status stored = target.Store(steps);
    // Steps that were refused have changed nothing, but a store that failed has left them reserved.
    if (target.has_reserved()) failure = stored;
    return stored;
  }

  absl::Status Flush() {
    if (held.empty()) return absl::OkStatus();
    failure = internal::NoThrow([&]() -> absl::Status {
      IXFORM_ASSIGN_OR_RETURN(const AppendTarget::Steps steps, target.Join(held));
      return target.StoreReserved(steps);
    });
    held.clear();
    held_bytes = 0;
    return failure;
  }

  const int generation = internal::ForkGeneration();
  std::mutex mutex;
  AppendTarget target;
  const Index memory;
  std::vector<AppendTarget::Steps> held;
  Index held_bytes = 0;
  bool is_closed = false;
  absl::Status failure;
};

absl::StatusOr<Appender> Appender::Create(const Group& target, const std::string& label,
                                          Index memory) {
  if (memory < 1) return internal::InvalidArgument("the memory is ", memory, " bytes");
  return internal::NoThrow([&]() -> absl::StatusOr<Appender> {
    IXFORM_ASSIGN_OR_RETURN(AppendTarget opened, AppendTarget::Open(target, label));
    return Appender(std::make_unique<State>(std::move(opened), std::min(memory, Index{1} << 48)));
  });
}

Appender::Appender(std::unique_ptr<State> state) : state_(std::move(state)) {}
Appender::Appender(Appender&&) noexcept = default;

Appender::~Appender() {
  if (!state_ || state_->generation != internal::ForkGeneration() || state_->held.empty()) return;
  internal::UnheardFailure unheard;
  unheard.Set(Close());
}

absl::Status Appender::Append(const Group& steps) {
  return state_->Run([&] { return state_->Append(steps); });
}

absl::Status Appender::Flush() {
  return state_->Run([&] { return state_->Flush(); });
}

absl::Status Appender::Close() {
  return state_->Run([&] {
    state_->is_closed = true;
    return state_->Flush();
  });
}

}  // namespace ixform
