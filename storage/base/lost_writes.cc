#include "ixform/storage/base/lost_writes.h"

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>
#include <mutex>
#include <string>

#include "ixform/storage/base/fork.h"

namespace ixform::internal {
namespace {

// It keeps text, since a status may hold a Python exception, which cannot outlive the interpreter.
struct Failures {
  void Report(const std::string& message) {
    std::fprintf(stderr,
                 "ixform: a background write failed, and nothing asked for its result: %s\n",
                 message.c_str());
    has_reported = true;
  }

  std::mutex mutex;
  std::map<const UnheardFailure*, std::string> unheard;
  bool has_reported = false;
};

// Unlike an exit handler, this runs after all the handlers of the program.
[[gnu::destructor]] void FailIfWritesWereLost() {
  if (!ReportLostWrites()) return;
  std::cout.flush();
  std::fflush(nullptr);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

UnheardFailure::~UnheardFailure() {
  if (!is_set_) return;
  auto& failures = ProcessWide<Failures>();
  const std::scoped_lock lock(failures.mutex);
  if (const auto entry = failures.unheard.extract(this)) failures.Report(entry.mapped());
}

void UnheardFailure::Set(const absl::Status& status) {
  if (status.ok() || is_set_.exchange(true)) return;
  auto& failures = ProcessWide<Failures>();
  const std::scoped_lock lock(failures.mutex);
  if (!is_heard_) failures.unheard.emplace(this, status.message());
}

void UnheardFailure::MarkAsHeard() {
  is_heard_ = true;
  if (!is_set_) return;
  auto& failures = ProcessWide<Failures>();
  const std::scoped_lock lock(failures.mutex);
  failures.unheard.erase(this);
}

bool ReportLostWrites() {
  auto& failures = ProcessWide<Failures>();
  const std::scoped_lock lock(failures.mutex);
  for (const auto& [failure, message] : failures.unheard) failures.Report(message);
  failures.unheard.clear();
  return failures.has_reported;
}

}  // namespace ixform::internal
