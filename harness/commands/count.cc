#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/commands/arguments/case.h"
#include "harness/commands/arguments/config.h"
#include "harness/host/lock.h"
#include "harness/measure/instructions.h"
#include "harness/report/figures.h"
#include "harness/report/terminal/table.h"

namespace nightbench {
namespace {

constexpr const char* kMetric = "compile_time_instruction_count";

// One word that needs no quoting, and that holds no path of this host.
std::string BenchmarkName(Case of) {
  of.model = std::filesystem::path(of.model).filename();
  of.weights = of.inputs = "";
  std::string name = Key(of);
  std::ranges::replace_if(name, [](unsigned char c) { return !std::isalnum(c); }, '_');
  return name;
}

std::map<std::string, Job> Plan(const Arguments& arguments, const Config& config) {
  Planner planner(config);
  std::map<std::string, Job> jobs;
  const std::string models = *arguments.Text("MODELS");
  for (const std::string_view model : Split(models, ',')) {
    Request request = RequestFrom(arguments);
    request.task.subject.model = Trim(model);
    request.against = "none";
    request.task.placement.threads = 1;  // Waiting threads spin, for as long as they happen to.
    const Job job = planner.Plan(request);
    if (config.backends.at(job.task.subject.backend).runtime != Runtime::kNative) {
      throw UsageError("only the compile step of a native backend can be counted");
    }
    const std::string name = BenchmarkName(job.task.subject);
    if (!jobs.emplace(name, job).second) throw UsageError("two models would be named " + name);
  }
  return jobs;
}

ExitStatus Count(const Arguments& arguments) {
  const Config config = BuiltConfigFrom(arguments, RequestFrom(arguments));
  const std::map<std::string, Job> jobs = Plan(arguments, config);
  const Lock lock(HostLockPath(), "counting instructions");
  nlohmann::json rows = nlohmann::json::array();
  Table table({"benchmark", ">instructions", "counted by", "instruction set"});
  std::string result_file;
  for (const auto& [name, job] : jobs) {
    const auto [instructions, counter, isa] = CountCompile(job, arguments.Has("--callgrind"));
    rows.push_back(
        {{"benchmark", name}, {kMetric, instructions}, {"counter", counter}, {"isa", isa}});
    table.Add({name, FormatCount(instructions), counter, isa});
    result_file += fmt::format("{},{},{}\n", name, kMetric, instructions);
  }
  arguments.Print({{"rows", rows}}, table.Format());
  if (const auto output = arguments.Text("--output")) {
    WriteFileAtomically(std::filesystem::absolute(*output), result_file);
  }
  return ExitStatus::kClean;
}

}  // namespace

Subcommand CountSubcommand() {
  return {
      "count", "Count the instructions that compiling takes",
      "count rexnet_100,resnet18 --output result.csv",
      CaseOptions({{"MODELS", "", "Built-in models or .onnx files, joined by commas"},
                   {"--output", "FILE", "Also write a result file for nightbench check"},
                   {"--callgrind", "", "Use callgrind even where there are hardware counters"}}),
      Count};
}

}  // namespace nightbench
