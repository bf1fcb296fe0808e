#include "ixform/storage/appender.h"

#include <atomic>
#include <mutex>
#include <thread>

#include "ixform/storage/base/fork.h"
#include "ixform/storage/base/lost_writes.h"
#include "ixform/storage/base/task.h"
#include "ixform/storage/dataset/append_target.h"
#include "ixform/storage/view/pending_writes.h"
#include "ixform/transform/internal/arithmetic.h"
#include "ixform/transform/internal/status.h"

namespace ixform {

using internal::AppendTarget;

struct Appender::State {
  State(AppendTarget opened, Index memory)
      : target(std::move(opened)),
        memory(memory),
        appends{target.ListPlaces(), [this] { FlushUnasked(); }} {}

  absl::Status Locked(absl::FunctionRef<absl::Status()> work) {
    if (generation != internal::ForkGeneration())
      return absl::FailedPreconditionError("the appender belongs to the parent process");
    if (mutex_holder == std::this_thread::get_id())
      return absl::FailedPreconditionError("an appender cannot be used from within its own write");
    const std::scoped_lock lock(mutex);
    mutex_holder = std::this_thread::get_id();
    absl::Status status = internal::NoThrow(work);
    mutex_holder = std::thread::id();
    return status;
  }

  absl::Status Run(absl::FunctionRef<absl::Status()> work) {
    return Locked([&] {
      absl::Status status = failure.ok() ? work() : failure;
      if (!failure.ok()) unheard.MarkAsHeard();
      return status;
    });
  }

  void FlushUnasked() {
    Locked([&] {
      unheard.Set(Flush());
      return absl::OkStatus();
    }).IgnoreError();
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
        return target.IsChunkComplete() || internal::Task::IsExiting() ? Flush() : absl::OkStatus();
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
  std::atomic<std::thread::id> mutex_holder;
  AppendTarget target;
  const Index memory;
  const internal::HeldAppends appends;
  std::vector<AppendTarget::Steps> held;
  Index held_bytes = 0;
  bool is_closed = false;
  absl::Status failure;
  internal::UnheardFailure unheard;
};

absl::StatusOr<Appender> Appender::Create(const Group& target, const std::string& label,
                                          Index memory) {
  if (memory < 1) return internal::InvalidArgument("the memory is ", memory, " bytes");
  return internal::NoThrow([&]() -> absl::StatusOr<Appender> {
    IXFORM_ASSIGN_OR_RETURN(AppendTarget opened, AppendTarget::Open(target, label));
    auto state = std::make_shared<State>(std::move(opened), std::min(memory, Index{1} << 48));
    internal::Task::FlushAtExit(
        std::shared_ptr<const std::function<void()>>(state, &state->appends.store));
    return Appender(std::move(state));
  });
}

Appender::Appender(std::shared_ptr<State> state) : state_(std::move(state)) {}
Appender::Appender(Appender&&) noexcept = default;

Appender::~Appender() {
  if (state_) state_->FlushUnasked();
}

absl::Status Appender::Append(const Group& steps) {
  // Outside the lock, since another appender may be waiting for this one in the same way.
  IXFORM_RETURN_IF_ERROR(internal::NoThrow([&] {
    internal::StoreEarlierAppends(state_->appends.places, &state_->appends);
    internal::AddHeldAppends({state_, &state_->appends});
    return absl::OkStatus();
  }));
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
