// Lets Ctrl-C and SIGTERM end a command by an error, so that it removes its temporary files.

#pragma once

#include "ixform/storage/interrupt.h"

namespace ixform::cli {

// A second signal kills the program at once.
class StopOnSignals {
 public:
  StopOnSignals();

  // Dies of the signal that came, if one did, as the shell expects.
  static void PassOn();

 private:
  InterruptScope scope_;
};

}  // namespace ixform::cli
