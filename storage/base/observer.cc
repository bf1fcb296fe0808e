#include "ixform/storage/base/observer.h"

#include <utility>

#include "ixform/storage/base/job.h"

namespace ixform::internal {

Observer::Observer() : outer_(std::exchange(ThisThread().inherited.observer, this)) {}
Observer::~Observer() { ThisThread().inherited.observer = outer_; }

bool Observer::IsPresent() { return ThisThread().inherited.observer != nullptr; }

void Observer::ReportRead(const Source& source, const Transfer& transfer, Index elements) {
  for (Observer* at = ThisThread().inherited.observer; at != nullptr; at = at->outer_)
    at->OnRead(source, transfer, elements);
}

void Observer::ReportFinished(const Source& source, const Transfer* transfers) {
  for (Observer* at = ThisThread().inherited.observer; at != nullptr; at = at->outer_)
    at->OnFinished(source, transfers);
}

void Observer::ReportWritten(Index bytes) {
  for (Observer* at = ThisThread().inherited.observer; at != nullptr; at = at->outer_)
    at->OnWritten(bytes);
}

}  // namespace ixform::internal
