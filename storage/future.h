// The result of work that goes on in the background. See async.h for what starts such work.
//
//   Future<Array> next = ReadAsync(view);
//   Train(current);
//   absl::StatusOr<Array> values = next.Wait();

#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"

namespace ixform {

namespace internal {

class Task;

// All that does not depend on the type of the result.
class FutureBase {
 public:
  // Whether the work has ended, and so touches no memory of the caller's any more.
  bool ready() const;

  // Returns ready(), once that is true, the time is up or an InterruptScope ends the wait.
  bool WaitFor(std::chrono::nanoseconds timeout) const;

  // Asks the work to stop, and returns at once. Unless it was too late, the result is Cancelled.
  void Cancel() const;

  // Calls back as OnReady does, but that does not count as asking for the result.
  void internal_watch(std::function<void(const absl::Status&)> callback) const;
  void internal_mark_as_heard() const;

 protected:
  explicit FutureBase(std::shared_ptr<Task> task) : task_(std::move(task)) {}

  absl::Status WaitForStatus() const;
  void OnStatus(std::function<void(const absl::Status&)> callback) const;

 private:
  std::shared_ptr<Task> task_;
};

}  // namespace internal

// Copies share one result, and any thread may use them. The work goes on if they are all dropped.
// If a write fails and nobody calls Wait or OnReady, that is printed, and the program exits with 1.
// In a forked child, work that had not ended at the fork gives an error.
template <class T>
class Future : public internal::FutureBase {
 public:
  using Result = std::conditional_t<std::is_void_v<T>, absl::Status, absl::StatusOr<T>>;

  // `result` is filled by the task, if that succeeds.
  Future(std::shared_ptr<internal::Task> task, std::shared_ptr<const Result> result)
      : FutureBase(std::move(task)), result_(std::move(result)) {}

  // An InterruptScope ends the wait with its error, but does not cancel the work.
  Result Wait() const { return Choose(WaitForStatus(), *result_); }

  // Calls back once: now if the work has ended, or else on a thread of ixform's. No lock is held,
  // so the callback may read, write and wait. What it throws is dropped.
  void OnReady(std::function<void(const Result&)> callback) const {
    OnStatus([result = result_, callback = std::move(callback)](const absl::Status& status) {
      callback(Choose(status, *result));
    });
  }

 private:
  static Result Choose(const absl::Status& status, const Result& result) {
    return status.ok() ? result : Result(status);
  }

  std::shared_ptr<const Result> result_;
};

}  // namespace ixform
