#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "harness/base/interrupt.h"
#include "harness/commands/command_line.h"

namespace nightbench {
namespace {

// Cron mails whatever a job prints, so stderr gets only warnings and errors.
void LogToStderr() {
  const auto sink = std::make_shared<spdlog::sinks::stderr_sink_mt>();
  sink->set_level(spdlog::level::warn);
  sink->set_pattern("nightbench: %v");
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("", sink));
}

}  // namespace
}  // namespace nightbench

int main(int argc, char** argv) {
  nightbench::LogToStderr();
  nightbench::CatchStopSignals();
  return nightbench::RunAndLogErrors(
      [&] { return nightbench::ParseCommandLine({argv + 1, argv + argc})(); });
}
