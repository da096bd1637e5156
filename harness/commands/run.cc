#include <nlohmann/json.hpp>

#include "harness/commands/arguments/case.h"
#include "harness/commands/arguments/config.h"
#include "harness/commands/arguments/upstream_flags.h"
#include "harness/commands/scratch.h"
#include "harness/measure/measure.h"
#include "harness/records/json.h"
#include "harness/report/data.h"
#include "harness/report/terminal/text.h"
#include "harness/upstream/formats.h"

namespace nightbench {
namespace {

std::string OutputsFrom(const Arguments& arguments) {
  if (!arguments.Has("--save-outputs")) return "";
  const std::filesystem::path path = std::filesystem::absolute(*arguments.Text("--save-outputs"));
  if (!std::filesystem::is_directory(path.parent_path()) || std::filesystem::is_directory(path)) {
    throw UsageError("--save-outputs needs a file in a folder that exists, not " + path.string());
  }
  for (const char* source : {"MODEL", "--weights", "--inputs"}) {
    std::error_code absent;
    if (std::filesystem::equivalent(path, arguments.Text(source).value_or(""), absent)) {
      throw UsageError(std::string("--save-outputs would overwrite the file of ") + source);
    }
  }
  return path;
}

Row Measure(const Arguments& arguments, const Job& job) {
  Scratch scratch("run of " + job.task.subject.model);
  scratch.context.check = !arguments.Has("--no-check");
  scratch.context.profile = arguments.Has("--profile");
  scratch.context.speedup_pairs = arguments.Count("--pairs", kMaxSpeedupPairs).value_or(1);
  scratch.context.rounds = arguments.Count("--repeat", kMaxRounds);
  scratch.context.save_outputs = OutputsFrom(arguments);
  Row row = MeasureRow(scratch.context, job);
  if (arguments.Has("--against")) PutCompilesOnOneClock(row);
  return row;
}

ExitStatus Run(const Arguments& arguments) {
  Request request = RequestFrom(arguments);
  ApplyUpstreamFlags(arguments, request.task.subject);
  request.task.placement.threads = ThreadsFrom(arguments);
  const Config config = BuiltConfigFrom(arguments, request);
  const Job job = Planner(config).Plan(request);
  if (arguments.Has("--dry-run")) {
    arguments.Print(AsJson(job), FormatPlan({&job, 1}));
    return ExitStatus::kClean;
  }
  const Row row = Measure(arguments, job);
  arguments.Print(row, FormatCase(row) + (arguments.Has("--timing") ? "\n" + TimingLine(row) : ""));
  AppendOutput(arguments, row);
  return ExitStatusOf({std::nullopt, {row}, {}});
}

}  // namespace

Subcommand RunSubcommand() {
  return {"run", "Check one case, and time it side by side with its baseline",
          "run rexnet_100 --batch 1 --threads 1 --profile",
          WithUpstreamFlags(CaseOptions(
              {kModelOption,
               kThreadsOption,
               kAgainstOption,
               kBuildOption,
               {"--pairs", "N", "Pairs of fresh workers (1); 4 or more give an interval"},
               {"--profile", "", "List each operator's time, and the compile's phases"},
               {"--save-outputs", "FILE", "Write the outputs as safetensors"},
               kNoCheckOption,
               kDryRunOption})),
          Run};
}

}  // namespace nightbench
