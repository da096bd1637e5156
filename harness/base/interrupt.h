#pragma once

#include <poll.h>

#include <chrono>
#include <span>

#include "harness/base/error.h"

namespace nightbench {

using Seconds = std::chrono::duration<double>;

// SIGTERM, SIGINT or SIGHUP asked the program to stop.
class Interrupted : public HarnessError {
 public:
  using HarnessError::HarnessError;
};

// Turns those signals into an Interrupted, thrown by the next wait for a worker, a command or a
// lock, so that destructors run. A signal that was ignored at start, as by nohup, stays ignored.
void CatchStopSignals();

void ThrowIfInterrupted();

// Lets the clean-up after an Interrupted wait for commands of its own, until the next signal.
void ForgetInterrupt();

// poll(2) that throws Interrupted. Returns false if `timeout` passed with nothing ready.
bool WaitForEvents(std::span<pollfd> events, Seconds timeout);

// A sleep that throws Interrupted.
void SleepFor(Seconds duration);

}  // namespace nightbench
