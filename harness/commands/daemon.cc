#include "harness/unattended/daemon.h"

#include <spdlog/sinks/sink.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "harness/commands/subcommand.h"

namespace nightbench {
namespace {

ExitStatus Daemon(const Arguments& arguments) {
  // Its stderr goes to a journal, not into mail, so it also tells of what went well.
  spdlog::default_logger()->sinks().front()->set_level(spdlog::level::info);
  const int nights = RunDaemon(arguments.All("--config"), arguments.Text("--results"));
  arguments.Print({{"nights", nights}}, "");
  return ExitStatus::kClean;
}

}  // namespace

Subcommand DaemonSubcommand() {
  return {"daemon",
          "Run suites on their schedules",
          "daemon --config nightly.json --config sweep.json",
          {{.name = "--config",
            .value = "FILE",
            .help = "A suite with a schedule; give one for each",
            .required = true,
            .repeats = true},
           {"--results", "DIR", "The folder of the nights; each config's by default"}},
          Daemon};
}

}  // namespace nightbench
