// Appends to a dataset a step at a time, and stores each chunk once.
//
//   absl::StatusOr<Appender> appender = Appender::Create(output, "time");
//   absl::Status status = appender->Append(step);  // For each step.
//   status.Update(appender->Close());

#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "ixform/storage/node.h"

namespace ixform {

// It gathers steps until they complete the largest chunk along the label, and then appends them as
// Group::Append does. Its methods may be called from several threads at once. After the first
// failure to store something, each returns that error.
//
// It also stores what it holds at exit, and before a thread that has used it changes the shape or
// the metadata of one of its arrays in another way.
class Appender {
 public:
  // Past `memory` bytes, steps are stored before their chunk is complete.
  static absl::StatusOr<Appender> Create(const Group& target, const std::string& label,
                                         Index memory = Index{256} << 20);

  Appender(Appender&&) noexcept;
  Appender& operator=(Appender&&) = delete;

  // Closes it. A failure that no call has returned is then printed, and the program exits with 1.
  ~Appender();

  // One step or several. They are checked and copied before it returns.
  absl::Status Append(const Group& steps);

  // Stores all that it holds.
  absl::Status Flush();

  // The same, and later appends fail.
  absl::Status Close();

 private:
  struct State;
  explicit Appender(std::shared_ptr<State> state);

  std::shared_ptr<State> state_;
};

}  // namespace ixform
