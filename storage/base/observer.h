// Hears how far the reads and writes of a thread have come, on whichever threads they run.

#pragma once

#include "ixform/transform/index.h"

namespace ixform {
class Source;
struct Transfer;
}  // namespace ixform

namespace ixform::internal {

// It observes the operations that its thread waits for while it lives. Observers may nest. Their
// methods are called from several threads at once.
class Observer {
 public:
  Observer();
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer();

  // Whether the calling thread's work has one.
  static bool IsPresent();

  // So many more elements of one of the transfers that Source::Read was given are in place for
  // good.
  static void ReportRead(const Source& source, const Transfer& transfer, Index elements);

  // Source::Read of the transfers at this address has succeeded, whether or not it reported as it
  // went.
  static void ReportFinished(const Source& source, const Transfer* transfers);

  // So many more bytes of elements are stored.
  static void ReportWritten(Index bytes);

 private:
  virtual void OnRead(const Source& source, const Transfer& transfer, Index elements) = 0;
  virtual void OnFinished(const Source& /*source*/, const Transfer* /*transfers*/) {}
  virtual void OnWritten(Index /*bytes*/) {}

  Observer* const outer_;
};

}  // namespace ixform::internal
