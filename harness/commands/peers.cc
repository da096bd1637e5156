#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/commands/arguments/case.h"
#include "harness/commands/arguments/config.h"
#include "harness/commands/scratch.h"
#include "harness/measure/peer_comparison.h"
#include "harness/records/json.h"
#include "harness/records/outcome.h"
#include "harness/report/data.h"
#include "harness/report/figures.h"
#include "harness/report/terminal/table.h"
#include "harness/report/terminal/text.h"
#include "harness/statistics/summary.h"

namespace nightbench {
namespace {

constexpr int kPairsForAnInterval = 5;

std::vector<Job> JobsFrom(const Arguments& arguments, Planner& planner) {
  if (!arguments.Has("MODEL")) {
    if (!arguments.Has("--config")) throw UsageError("name a model, or a config with --config");
    return planner.PlanSuite().jobs;
  }
  if (arguments.All("MODEL").size() > 1) throw UsageError("several models need a config");
  Request request = RequestFrom(arguments);
  request.against = "none";
  request.task.placement.threads = ThreadsFrom(arguments);
  return {planner.Plan(request)};
}

std::map<std::string, Build> PeersOf(const Job& job, const Arguments& arguments,
                                     const Config& config, const Planner& planner) {
  std::vector<std::string> names;
  if (const std::optional<std::string> list = arguments.Text("--against")) {
    for (const std::string_view name : Split(*list, ',')) names.emplace_back(Trim(name));
  } else {
    for (const auto& [name, backend] : config.backends) {
      if (backend.runtime == Runtime::kPython) names.push_back(name);
    }
  }
  std::map<std::string, Build> peers;
  const Case& subject = job.task.subject;
  for (const std::string& name : names) {
    if (name == subject.backend || (IsOnnxFile(subject.model) && name.starts_with("torch-")))
      continue;
    peers[name] = planner.BuildOf(name, config.build);
  }
  return peers;
}

nlohmann::json OrNull(std::optional<double> value) {
  return value ? nlohmann::json(*value) : nlohmann::json();
}

class Standings {
 public:
  void Add(const PeerComparison& comparison, double peak_gflops) {
    const Row& row = outcome_.rows.emplace_back(comparison.row);
    std::optional<double> share;
    if (row.gflop && row[Metric::kLatency])
      share = 1e3 * *row.gflop / *row[Metric::kLatency] / peak_gflops;
    if (row[Metric::kSpeedup]) log_speedups_.push_back(std::log(*row[Metric::kSpeedup]));

    nlohmann::json& entry = rows_.emplace_back(row);
    entry["peak_gflops"] = peak_gflops;
    entry["share_of_peak"] = OrNull(share);
    entry["peers"] = nlohmann::json::array();
    std::vector<std::string> others;
    for (const PeerComparison::Peer& peer : comparison.peers) {
      entry["peers"].push_back(
          {{"backend", peer.backend},
           {"latency_ms", peer.latency_ms},
           {"speedup", peer.speedup},
           {"compile_s", OrNull(peer.first_result_s ? peer.first_result_s : peer.compile_s)},
           {"first_result_s", OrNull(peer.first_result_s)},
           {"peak_rss_mb", peer.peak_rss_mb},
           {"pairs", peer.pairs},
           {"versions", peer.versions}});
      if (peer.backend != row.task.baseline)
        others.push_back(fmt::format("{} {:.2f}x", peer.backend, peer.speedup));
    }
    const auto& interval = row.speedup_interval;
    table_.Add(
        {Printable(row.key), row.status == Status::kPass ? "" : Name(row.status),
         FormatNumber(row[Metric::kLatency]),
         row[Metric::kSpeedup] ? Printable(row.task.baseline) : "",
         FormatNumber(row[Metric::kBaseline]), FormatNumber(row[Metric::kSpeedup], "x"),
         interval ? fmt::format("{:.2f} to {:.2f}", interval->front(), interval->back()) : "",
         share ? fmt::format("{:.0f}%", 100 * *share) : "",
         Printable(fmt::to_string(fmt::join(others, ", ")))});
  }

  ExitStatus Print(const Arguments& arguments) const {
    nlohmann::json document{{"rows", rows_}, {"geomean", nullptr}};
    std::string text = table_.Format();
    if (log_speedups_.size() > 1) {
      const double geomean = std::exp(Mean(log_speedups_));
      document["geomean"] = geomean;
      text += fmt::format("\nGeomean over {} cases: {:.2f}x\n", log_speedups_.size(), geomean);
    }
    arguments.Print(document, text + FormatNotes(outcome_.rows));
    return ExitStatusOf(outcome_);
  }

 private:
  Outcome outcome_;
  std::vector<double> log_speedups_;
  nlohmann::json rows_ = nlohmann::json::array();
  Table table_{{"case", "status", ">latency ms", "fastest peer", ">its ms", ">speedup",
                ">95% interval", ">of FMA peak", "over the others"}};
};

ExitStatus Peers(const Arguments& arguments) {
  const Config config = BuiltConfigFrom(arguments, RequestFrom(arguments));
  Planner planner(config);
  const std::vector<Job> jobs = JobsFrom(arguments, planner);
  PeersOf(jobs.front(), arguments, config, planner);  // A misspelt peer is refused before any wait.
  if (arguments.Has("--dry-run")) {
    arguments.Print(AsJson(jobs), FormatPlan(jobs));
    return ExitStatus::kClean;
  }
  Scratch scratch("comparison with peers", jobs.size());
  scratch.progress.AlsoWithoutTerminal();
  scratch.context.check = !arguments.Has("--no-check");
  scratch.context.speedup_pairs =
      arguments.Count("--pairs", kMaxSpeedupPairs).value_or(kPairsForAnInterval);
  scratch.context.rounds = arguments.Count("--repeat", kMaxRounds);
  Standings standings;
  for (const Job& job : jobs) {
    const PeerComparison comparison =
        CompareWithPeers(scratch.context, job, PeersOf(job, arguments, config, planner));
    standings.Add(comparison, MeasurePeakGflops(job.placement));
    if (comparison.row[Metric::kSpeedup]) {
      scratch.context.on_step(fmt::format("{}: {:.2f}x over {}", comparison.row.key,
                                          *comparison.row[Metric::kSpeedup],
                                          comparison.row.task.baseline));
    }
    scratch.progress.Advance();
  }
  return standings.Print(arguments);
}

}  // namespace

Subcommand PeersSubcommand() {
  return {"peers", "Time cases against every installed runtime, and name the fastest",
          "peers resnet50 --batch 1 --threads 1",
          CaseOptions({{"MODEL", "", "A built-in model or a .onnx file; else the config's cases",
                        false, "", true},
                       kThreadsOption,
                       {"--against", "BACKEND,...", "The peers; all Python backends by default"},
                       {"--pairs", "N", "With the fastest peer (5); 4 or more give an interval"},
                       {"--repeat", "N", "Rounds in a pair, in place of --pair-time"},
                       kNoCheckOption,
                       kDryRunOption}),
          Peers};
}

}  // namespace nightbench
