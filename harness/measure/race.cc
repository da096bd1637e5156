#include "harness/measure/race.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <nlohmann/json.hpp>

#include "harness/measure/duel.h"
#include "harness/measure/inspect.h"
#include "harness/process/native.h"

namespace nightbench {
namespace {

Launch LaunchOfPeer(const Contender& subject, const std::string& backend) {
  Launch launch = subject.launch();
  launch.subject.batch = subject.first_load().executed.batch;
  launch.subject.seq = subject.first_load().executed.seq;
  launch.subject.backend = launch.role = backend;
  launch.cache.clear();
  return launch;
}

struct Entrant {
  Entrant(const Bench& bench, const Task& task, Contender& subject, const std::string& backend,
          const Build& build)
      : contender(bench.lab, LaunchOfPeer(subject, backend), build),
        series(bench, task, "race " + backend, &contender, subject) {}

  Race::Peer Result() const {
    return {contender.launch().role,
            contender.first_load().versions,
            series.MedianFigure(&Pair::a, Metric::kLatency).value(),
            series.Speedup().ratio,
            contender.first_load().compile_s,
            series.MedianFigure(&Pair::a, Metric::kMemory).value_or(0),
            static_cast<int>(series.kept().size())};
  }

  Contender contender;
  PairSeries series;
};

class Racer {
 public:
  Racer(const Bench& bench, const Job& job)
      : bench_(bench), task_(job.task), subject_(bench.lab, LaunchOf(job), job.build) {
    race_.row = BlankRow(task_);
    race_.row.notes = job.placement.notes;
  }

  Race Run(const std::map<std::string, Build>& peers) && {
    try {
      Examine(bench_, subject_, *subject_.Identify(bench_.check), race_.row);
      for (const auto& [backend, build] : peers) {
        entrants_.emplace_front(bench_, task_, subject_, backend, build);
        AddPair();
      }
      const double deadline = bench_.lab.Now() + task_.budget_s;
      for (Rank(); !entrants_.empty() && bench_.lab.Now() < deadline; Rank()) {
        if (std::ssize(entrants_.front().series.kept()) >= bench_.speedup_pairs) break;
        AddPair();
      }
      Report();
    } catch (const CaseFailure& failure) {
      race_.row.status = failure.status;
      race_.row.reason = failure.what();
    }
    return std::move(race_);
  }

 private:
  // For the first entrant, who leaves the race if it fails.
  void AddPair() {
    Entrant& entrant = entrants_.front();
    bench_.on_step(fmt::format("{}: {}, pair {}", race_.row.key, entrant.contender.launch().role,
                               entrant.series.kept().size() + 1));
    try {
      if (const Build& build = entrant.contender.build(); build.fingerprint.empty()) {
        // PyTorch cannot cache a frozen graph, so every fresh worker would compile it again.
        const bool is_slow_to_start = build.program.caches_compile && !build.program.one_shot;
        is_slow_to_start ? entrant.contender.StartOnce() : void(entrant.contender.Identify());
      }
      const size_t before = entrant.series.kept().size();
      while (entrant.series.kept().size() == before) entrant.series.Extend();
    } catch (const CaseFailure& failure) {
      if (failure.role.empty()) throw;
      race_.row.notes.push_back(fmt::format("{} did not run: {}", failure.role, failure.what()));
      entrants_.pop_front();
    }
  }

  void Rank() {
    entrants_.sort([](const Entrant& a, const Entrant& b) {
      return a.series.Speedup().ratio < b.series.Speedup().ratio;
    });
  }

  void Report() {
    if (entrants_.empty()) throw CaseFailure(Status::kSkipped, "no peer could run it");
    for (const Entrant& entrant : entrants_) race_.peers.push_back(entrant.Result());
    const PairSeries& series = entrants_.front().series;
    const Race::Peer& fastest = race_.peers.front();
    Row& row = race_.row;
    row.build = subject_.build().id;
    row.pairs = fastest.pairs;
    row.latency_ms = series.MedianFigure(&Pair::b, Metric::kLatency);
    row.compile_s = series.MedianFigure(&Pair::b, Metric::kCompile);
    if (!row.compile_s) row.compile_s = subject_.first_load().compile_s;
    row.peak_rss_mb = series.MedianFigure(&Pair::b, Metric::kMemory);
    row.task.baseline = fastest.backend;
    row.baseline_ms = fastest.latency_ms;
    row.baseline_compile_s = fastest.compile_s;
    row.baseline_peak_rss_mb = fastest.peak_rss_mb;
    row.speedup = fastest.speedup;
    row.speedup_interval = series.Speedup().interval;
  }

  const Bench& bench_;
  const Task& task_;
  Contender subject_;
  std::list<Entrant> entrants_;
  Race race_;
};

}  // namespace

Race RunRace(const Bench& bench, const Job& job, const std::map<std::string, Build>& peers) {
  return Racer(bench, job).Run(peers);
}

double MeasurePeakGflops(const Placement& placement) {
  return AskInstalledWorker({{"op", "peak"}, {"threads", placement.threads}}, placement,
                            "measuring the FMA peak")
      .at("gflops")
      .get<double>();
}

}  // namespace nightbench
