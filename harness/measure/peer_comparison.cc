#include "harness/measure/peer_comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <nlohmann/json.hpp>

#include "harness/measure/inspect.h"
#include "harness/measure/pair_series.h"
#include "harness/process/native.h"

namespace nightbench {
namespace {

Launch LaunchOfPeer(const Side& subject, const std::string& backend) {
  Launch launch = subject.launch();
  launch.subject.batch = subject.first_load().executed.batch;
  launch.subject.seq = subject.first_load().executed.seq;
  launch.subject.backend = launch.role = backend;
  launch.cache.clear();
  return launch;
}

struct RunningPeer {
  RunningPeer(const MeasureContext& context, const Task& task, Side& subject,
              const std::string& backend, const Build& build)
      : side(context.machine, LaunchOfPeer(subject, backend), build),
        series(context, task, "peer " + backend, &side, subject) {}

  PeerComparison::Peer Result() const {
    const auto compile_s = series.MedianFigure(&Pair::a, Metric::kCompile);
    return {side.launch().role,
            side.first_load().versions,
            series.MedianFigure(&Pair::a, Metric::kLatency).value(),
            series.Speedup().ratio,
            compile_s ? compile_s : side.first_load().compile_s,
            series.MedianFigure(&Pair::a, Metric::kMemory).value_or(0),
            static_cast<int>(series.kept().size()),
            series.FirstResultSeconds(&Pair::a)};
  }

  Side side;
  PairSeries series;
};

class PeerMeasurement {
 public:
  PeerMeasurement(const MeasureContext& context, const Job& job)
      : context_(context), task_(job.task), subject_(context.machine, LaunchOf(job), job.build) {
    comparison_.row = BlankRow(task_);
    comparison_.row.notes = job.placement.notes;
  }

  PeerComparison Run(const std::map<std::string, Build>& peers) && {
    try {
      Examine(context_, subject_, *subject_.Identify(context_.check), comparison_.row);
      for (const auto& [backend, build] : peers) {
        peers_.emplace_front(context_, task_, subject_, backend, build);
        AddPair();
      }
      const double deadline = context_.machine.Now() + task_.budget_s;
      for (Rank(); !peers_.empty() && context_.machine.Now() < deadline; Rank()) {
        if (std::ssize(peers_.front().series.kept()) >= context_.speedup_pairs) break;
        AddPair();
      }
      Report();
    } catch (const CaseFailure& failure) {
      comparison_.row.status = failure.status;
      comparison_.row.reason = failure.what();
    }
    return std::move(comparison_);
  }

 private:
  // For the first peer, which is left out if it fails.
  void AddPair() {
    RunningPeer& peer = peers_.front();
    context_.on_step(fmt::format("{}: {}, pair {}", comparison_.row.key, peer.side.launch().role,
                                 peer.series.kept().size() + 1));
    try {
      if (const Build& build = peer.side.build(); build.fingerprint.empty()) {
        // PyTorch cannot cache a frozen graph, so every fresh worker would compile it again.
        const bool is_slow_to_start = build.program.caches_compile && !build.program.one_shot;
        is_slow_to_start ? peer.side.StartOnce() : void(peer.side.Identify());
      }
      const size_t before = peer.series.kept().size();
      while (peer.series.kept().size() == before) peer.series.Extend();
    } catch (const CaseFailure& failure) {
      if (failure.role.empty()) throw;
      comparison_.row.notes.push_back(
          fmt::format("{} did not run: {}", failure.role, failure.what()));
      peers_.pop_front();
    }
  }

  void Rank() {
    peers_.sort([](const RunningPeer& a, const RunningPeer& b) {
      return a.series.Speedup().ratio < b.series.Speedup().ratio;
    });
  }

  void Report() {
    if (peers_.empty()) throw CaseFailure(Status::kSkipped, "no peer could run it");
    for (const RunningPeer& peer : peers_) comparison_.peers.push_back(peer.Result());
    const PairSeries& series = peers_.front().series;
    const PeerComparison::Peer& fastest = comparison_.peers.front();
    Row& row = comparison_.row;
    row.build = subject_.build().id;
    row.pairs = fastest.pairs;
    for (Metric metric : MetricsOfOneBackend()) row[metric] = series.MedianFigure(&Pair::b, metric);
    if (!row[Metric::kCompile]) row[Metric::kCompile] = subject_.first_load().compile_s;
    row.task.baseline = fastest.backend;
    row[Metric::kBaseline] = fastest.latency_ms;
    row.baseline_compile_s = fastest.compile_s;
    row.baseline_peak_rss_mb = fastest.peak_rss_mb;
    row[Metric::kSpeedup] = fastest.speedup;
    row.speedup_interval = series.Speedup().interval;
    row.first_result_s = series.FirstResultSeconds(&Pair::b);
    row.baseline_first_result_s = fastest.first_result_s;
    PutCompilesOnOneClock(row);
    row.contended_pairs = std::ranges::count_if(series.kept(), IsContended);
    if (HostWasBusy({&row, 1})) row.notes.emplace_back(kBusyHostNote);
  }

  const MeasureContext& context_;
  const Task& task_;
  Side subject_;
  std::list<RunningPeer> peers_;
  PeerComparison comparison_;
};

}  // namespace

PeerComparison CompareWithPeers(const MeasureContext& context, const Job& job,
                                const std::map<std::string, Build>& peers) {
  return PeerMeasurement(context, job).Run(peers);
}

double MeasurePeakGflops(const Placement& placement) {
  return AskInstalledWorker({{"op", "peak"}, {"threads", placement.threads}}, placement,
                            "measuring the FMA peak")
      .at("gflops")
      .get<double>();
}

}  // namespace nightbench
