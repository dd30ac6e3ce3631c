#include "platform/interruption.hpp"

#include <array>
#include <csignal>

namespace gpuwhy::platform {
namespace {

constexpr std::array deferred_signals{SIGINT, SIGTERM, SIGHUP};
volatile std::sig_atomic_t received = 0;

void note(int signal) { received = signal; }

/// Leaves alone a signal that the parent chose to ignore, as nohup does.
void replace_handlers(void (*from)(int), void (*to)(int)) {
  for (const int signal : deferred_signals) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != from) continue;
    action.sa_handler = to;
    action.sa_flags = 0;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

DeferredInterruption::DeferredInterruption() { replace_handlers(SIG_DFL, note); }

DeferredInterruption::~DeferredInterruption() {
  replace_handlers(note, SIG_DFL);
  if (received != 0) static_cast<void>(std::raise(received));
}

void throw_if_interrupted() {
  if (received != 0) throw Interrupted();
}

}  // namespace gpuwhy::platform
