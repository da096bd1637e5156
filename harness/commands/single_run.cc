#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/commands/arguments/case.h"
#include "harness/commands/arguments/config.h"
#include "harness/commands/scratch.h"
#include "harness/measure/measure.h"
#include "harness/report/data.h"
#include "harness/report/terminal/text.h"
#include "harness/upstream/formats.h"

namespace nightbench {
namespace {

// The positional arguments of inductor_single_run.sh, in their order, with their defaults.
const std::vector<std::pair<std::string, std::string>> kPositions = {
    {"THREAD", "multiple"},   {"MODE", "inference"},
    {"SCENARIO", "accuracy"}, {"SUITE", "huggingface"},
    {"MODEL", "GoogleFnet"},  {"DT", "float32"},
    {"CHANNELS", "first"},    {"SHAPE", "static"},
    {"WRAPPER", "default"},   {"BS", "0"},
    {"FREEZE", "on"},         {"BACKEND", "compiled"}};

Arguments ByName(std::vector<std::string> words) {
  // Later versions of the script dropped FREEZE, so its place may hold the backend.
  constexpr size_t kFreeze = 10;
  if (words.size() == kFreeze + 1 && Lowercase(words[kFreeze]) != "on" &&
      Lowercase(words[kFreeze]) != "off") {
    words.insert(words.begin() + kFreeze, "");
  }
  if (words.size() > kPositions.size()) {
    throw UsageError(fmt::format("there are at most {} arguments", kPositions.size()));
  }
  words.resize(kPositions.size());
  std::map<std::string, std::vector<std::string>> named;
  for (size_t i = 0; i < words.size(); ++i) {
    named[kPositions[i].first] = {words[i].empty() ? kPositions[i].second : words[i]};
  }
  return Arguments(std::move(named));
}

void RefuseWhatCannotRun(const Arguments& words) {
  if (words.Text("THREAD")->find('/') != std::string::npos) {
    throw UsageError(fmt::format("THREAD is '{}': choose multiple or single, or all for both",
                                 *words.Text("THREAD")));
  }
  if (words.Choice("MODE", {"inference", "training"}) == "training") {
    throw UsageError("training is not supported: nightbench times only the forward pass");
  }
  words.Choice("SUITE", {"torchbench", "huggingface", "timm_models"});
}

struct Plan {
  std::string banner;
  std::vector<std::pair<std::string, Job>> jobs;  // With their headings.
};

Plan PlanFrom(const Arguments& words, Config config) {
  RefuseWhatCannotRun(words);
  const std::string threads = *words.Choice("THREAD", {"multiple", "single", "all"});
  Request request;
  Case& subject = request.task.subject;
  subject.model = *words.Text("MODEL");
  subject.backend = BackendFromUpstream(*words.Text("BACKEND"));
  subject.precision = words.Choice("DT", {"float32", "amp"}) == "amp" ? "amp" : "fp32";
  subject.shape = *words.Choice("SHAPE", kShapes);
  if (words.Text("BS") != "0") subject.batch = words.Count("BS", kMaxSize);
  request.task.timeout_s = 9000;
  const bool cpp = words.Choice("WRAPPER", {"default", "cpp"}) == "cpp";
  const Environment for_torch = {
      {"NIGHTBENCH_CHANNELS", *words.Choice("CHANNELS", {"first", "last"})},
      {"TORCHINDUCTOR_CPP_WRAPPER", cpp ? "1" : "0"},
      {"TORCHINDUCTOR_FREEZING", words.Choice("FREEZE", {"on", "off"}) == "on" ? "1" : "0"}};
  for (const auto& [name, value] : for_torch) config.build.environment[name] = value;

  Plan plan;
  if (subject.shape == "dynamic") plan.banner += "Testing with dynamic shapes.\n";
  if (cpp) plan.banner += "Testing with cpp wrapper.\n";
  plan.banner += fmt::format("Testing with {}.\n", subject.backend);
  Planner planner(config);
  if (threads != "single") plan.jobs.emplace_back("multi-threads", planner.Plan(request));
  request.task.placement.threads = subject.batch = 1;
  if (threads != "multiple") plan.jobs.emplace_back("single-thread", planner.Plan(request));
  return plan;
}

ExitStatus SingleRun(const Arguments& arguments) {
  const Arguments words =
      ByName(arguments.Has("WORD") ? arguments.All("WORD") : std::vector<std::string>());
  const Scenario scenario = words.Choice("SCENARIO", {"accuracy", "performance"}) == "accuracy"
                                ? Scenario::kAccuracy
                                : Scenario::kPerformance;
  const Plan plan = PlanFrom(words, ConfigFrom(arguments));
  const auto say = [&](const std::string& text) {
    if (!arguments.Has("--json")) arguments.Print({}, text);
  };
  say(plan.banner);
  Outcome outcome;
  for (const auto& [heading, job] : plan.jobs) {
    say(fmt::format("{}{} testing....\n",
                    plan.jobs.size() > 1 ? fmt::format("{}. ", outcome.rows.size() + 1) : "",
                    heading));
    const Row& row = outcome.rows.emplace_back(
        MeasureRow(Scratch("run of " + job.task.subject.model).context, job));
    say(FormatCase(row) + "\n" + UpstreamHeader(scenario) + UpstreamLine(scenario, row));
  }
  arguments.Print(AsJson(outcome), "");
  return ExitStatusOf(outcome);
}

}  // namespace

Subcommand SingleRunSubcommand() {
  return {"single-run",
          "Take the arguments of inductor_single_run.sh, and end with its CSV row",
          "single-run single inference performance timm_models rexnet_100 float32",
          {{.name = "WORD",
            .value = "",
            .help = "THREAD MODE SCENARIO SUITE MODEL DT CHANNELS SHAPE WRAPPER BS FREEZE BACKEND",
            .repeats = true},
           kBuildConfigOption},
          SingleRun};
}

}  // namespace nightbench
