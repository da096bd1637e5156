#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/measure/context.h"

namespace nightbench {

// One case against several other runtimes.
struct PeerComparison {
  struct Peer {
    std::string backend;
    std::map<std::string, std::string> versions;
    double latency_ms = 0;
    double speedup = 0;  // Of the subject over this peer, from their own pairs.
    std::optional<double> compile_s;
    double peak_rss_mb = 0;
    int pairs = 0;
    std::optional<double> first_result_s;
  };

  Row row;                  // Its baseline is the fastest peer. Its notes say who could not run.
  std::vector<Peer> peers;  // Those that ran, fastest first.
};

// Every peer gets one pair. Whichever is fastest so far gets the next, until it has the context's
// `speedup_pairs` or the task's budget is spent.
PeerComparison CompareWithPeers(const MeasureContext& context, const Job& job,
                                const std::map<std::string, Build>& peers);

// The GFLOP/s that these CPUs' FMA units give now, as the installed native worker measures them.
double MeasurePeakGflops(const Placement& placement);

}  // namespace nightbench
