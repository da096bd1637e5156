#include "harness/bisect/bisect.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/commands/arguments/build.h"
#include "harness/commands/arguments/case.h"
#include "harness/commands/arguments/config.h"
#include "harness/commands/scratch.h"
#include "harness/findings/ledger.h"
#include "harness/findings/replay.h"
#include "harness/process/public_variables.h"
#include "harness/records/json.h"
#include "harness/report/bisection.h"
#include "harness/report/figures.h"
#include "harness/report/terminal/table.h"

namespace nightbench {
namespace {

BisectRequest RequestOfFinding(const Config& config, const std::string& id) {
  const History history(config.results, History::Access::kRead);
  const Finding finding = RequireFinding(history, id);
  if (!BlamesABuild(finding)) {
    throw UsageError(
        fmt::format("{} is of kind {}, which blames no build", finding.id, Name(finding.kind)));
  }
  return BisectRequestFor(history, finding);
}

BisectRequest RequestOfCase(const Arguments& arguments, Planner& planner) {
  Request request = RequestFrom(arguments);
  request.against = "none";
  request.task.placement.threads = ThreadsFrom(arguments);
  std::vector<std::string> names = Names(MetricsOfOneBackend());
  names.emplace_back("failure");
  const auto metric = arguments.Choice("--metric", names);
  return {planner.Plan(request), {Named<Metric>(metric.value_or("latency"))}, "", ""};
}

// The result is stored and shown, and a build as it is typed may hold a secret.
std::string LabelOf(const std::string& text, size_t number, const Config& config) {
  if (Trim(text).starts_with('{')) return fmt::format("build {}", number);
  const size_t equals = text.find('=');
  std::error_code not_a_path;
  if (equals == text.npos || std::filesystem::exists(text, not_a_path)) return text;
  const std::string name = text.substr(0, equals);
  const bool is_public =
      SecretsAmong({{name, text.substr(equals + 1)}}, config.build.public_names).empty();
  return is_public ? text : fmt::format("{} of build {}", name, number);
}

BisectCandidates ReadyCandidates(const Arguments& arguments, const Config& config,
                                 const Planner& planner, const Job& job) {
  if (arguments.All("--build").size() < 2 || arguments.Has("--good") || arguments.Has("--bad")) {
    throw UsageError("give --build two or more times, oldest first, or else --good and --bad");
  }
  std::vector<ReadyBuild> builds;
  for (const std::string& text : arguments.All("--build")) {
    Job& ready = builds.emplace_back(LabelOf(text, builds.size() + 1, config), job).job;
    const auto build = [&](const Case& subject) {
      return BuildFromArgument("--build", text, config, planner, subject);
    };
    ready.build = build(job.task.subject);
    if (job.task.baseline.empty()) continue;
    Case baseline = job.task.subject;
    baseline.backend = job.task.baseline;
    ready.baseline = build(baseline);
  }
  return CandidatesOfBuilds(builds);
}

Bisection Search(const Arguments& arguments, const Config& config, const Planner& planner,
                 const BisectRequest& search) {
  const Job& job = search.job;
  const std::string good = arguments.Text("--good").value_or(search.good);
  const std::string bad = arguments.Text("--bad").value_or(search.bad);
  std::optional<BisectCandidates> ready;
  if (arguments.Has("--build")) {
    ready = ReadyCandidates(arguments, config, planner, job);
  } else if (!config.build.git) {
    throw UsageError("give a --config whose build has a 'git' key, or list builds with --build");
  } else if (good.empty()) {
    throw UsageError("no good revision is known; give --good");
  }

  Scratch scratch("bisect of " + job.task.subject.model, 1, config.results);
  scratch.context.check = !arguments.Has("--no-check");
  scratch.context.deadline =
      scratch.machine.Now() + arguments.Positive("--deadline").value_or(kNever);
  std::optional<CommitBuilder> builder;
  const BisectCandidates candidates =
      ready ? *ready
            : CandidatesOfCommits(builder.emplace(config), planner, job, good,
                                  bad.empty() ? "HEAD" : bad);
  scratch.machine.CreateSnapshots();  // Its key lets a later process know the builds again.
  return BisectResumably(scratch.context, config.results, candidates, job.task, search.symptom);
}

std::string Format(const Bisection& bisection) {
  std::string text = fmt::format("{}, from {} to {}", bisection.key, ShortRevision(bisection.good),
                                 ShortRevision(bisection.bad));
  if (const auto& whole = bisection.whole) {
    text += fmt::format(": {} {} {}", Name(*bisection.metric), FormatPercent(whole->change),
                        FormatInterval(*whole));
  }
  text += "\n";
  for (const std::string& skipped : bisection.skipped) text += "skipped " + skipped + "\n";
  text += fmt::format("{} builds, {} pairs\n\n", bisection.builds, bisection.pairs);
  for (const std::string& line : DescribeBisection(bisection)) text += line + "\n";
  return Printable(text);
}

ExitStatus RunBisect(const Arguments& arguments) {
  const Config config = ConfigFrom(arguments);
  Planner planner(config);
  const std::string target = *arguments.Text("MODEL");
  const BisectRequest search =
      IsFindingId(target) ? RequestOfFinding(config, target) : RequestOfCase(arguments, planner);
  const Bisection bisection = Search(arguments, config, planner, search);
  arguments.Print(bisection, Format(bisection));
  if (IsFindingId(target)) {
    History history(config.results, History::Access::kWrite);
    const Finding finding = RequireFinding(history, target);
    // A second try that finds nothing, perhaps between other ends, must not erase a suspect.
    if (!finding.bisection || finding.bisection->culprits.empty() || !bisection.culprits.empty()) {
      Record(history, finding.id, bisection);
    }
  }
  const bool answered = bisection.conclusion == Conclusion::kFound ||
                        bisection.conclusion == Conclusion::kNotReproduced;
  return answered ? ExitStatus::kClean : ExitStatus::kUnfinished;
}

}  // namespace

Subcommand BisectSubcommand() {
  return {
      "bisect", "Find the commit or build that brought a change or a failure",
      "bisect F3 --config nightly.json",
      CaseOptions(
          {{"MODEL", "", "A model, or a finding such as F3, which gives the case and both ends"},
           {"--good", "REVISION", "The older end, in the config's repository"},
           {"--bad", "REVISION", "The newer end; the newest of the branch by default"},
           {"--build", "BUILD",
            "In place of revisions, once for each build, oldest first; as for ab", false, "",
            /*repeats=*/true},
           {"--metric", "NAME", "latency (the default), tail, compile, memory or failure"},
           {"--deadline", "SECONDS", "Stop by then; the same command goes on from there"},
           kThreadsOption,
           kResultsOption,
           kNoCheckOption}),
      RunBisect};
}

}  // namespace nightbench
