#include "harness/base/interrupt.h"

#include <fmt/format.h>
#include <signal.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace nightbench {
namespace {

constexpr std::array kStopSignals = {SIGTERM, SIGINT, SIGHUP};
constexpr Seconds kLongestPoll = std::chrono::hours(24);

volatile sig_atomic_t received_signal = 0;

// Holds the stop signals back, so that none slips in between a check and the wait after it.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t held;
    sigemptyset(&held);
    for (const int number : kStopSignals) sigaddset(&held, number);
    pthread_sigmask(SIG_BLOCK, &held, &before_);
  }
  ~HeldSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  const sigset_t* before() const { return &before_; }

 private:
  sigset_t before_;
};

}  // namespace

void CatchStopSignals() {
  for (const int number : kStopSignals) {
    struct sigaction action = {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;
    action.sa_handler = [](int received) { received_signal = received; };
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

void ThrowIfInterrupted() {
  if (received_signal != 0) {
    throw Interrupted(fmt::format("stopped by SIG{}", sigabbrev_np(received_signal)));
  }
}

void ForgetInterrupt() { received_signal = 0; }

bool WaitForEvents(std::span<pollfd> events, Seconds timeout) {
  const auto start = std::chrono::steady_clock::now();
  const auto left = [&] { return timeout - (std::chrono::steady_clock::now() - start); };
  const HeldSignals held;
  for (;;) {
    ThrowIfInterrupted();
    const double seconds = std::clamp<Seconds>(left(), Seconds(0), kLongestPoll).count();
    const auto whole = static_cast<time_t>(seconds);
    const timespec limit = {whole, static_cast<long>((seconds - whole) * 1e9)};
    const int ready = ppoll(events.data(), events.size(), &limit, held.before());
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) ThrowErrno("wait");
    if (ready == 0 && left() <= Seconds(0)) return false;
  }
}

void SleepFor(Seconds duration) { WaitForEvents({}, duration); }

}  // namespace nightbench
