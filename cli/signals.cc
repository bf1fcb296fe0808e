#include "ixform/cli/signals.h"

#include <atomic>
#include <csignal>

namespace ixform::cli {
namespace {

std::atomic<int> received = 0;

absl::Status Poll() {
  return received == 0 ? absl::OkStatus() : absl::CancelledError("interrupted");
}

}  // namespace

StopOnSignals::StopOnSignals() : scope_(Poll) {
  struct sigaction noting = {};
  noting.sa_handler = [](int signal) { received = signal; };
  noting.sa_flags = static_cast<int>(SA_RESETHAND);
  for (const int signal : {SIGINT, SIGTERM}) {
    // A shell has its background jobs ignore Ctrl-C.
    struct sigaction before = {};
    sigaction(signal, nullptr, &before);
    if (before.sa_handler != SIG_IGN) sigaction(signal, &noting, nullptr);
  }
}

void StopOnSignals::PassOn() {
  if (received != 0) std::raise(received);
}

}  // namespace ixform::cli
