#pragma once

#include <gtest/gtest.h>
#include <spdlog/spdlog.h>
#include "harness/night/night.h"
#include "harness/records/json.h"
#include "tests/harness/simulated_machine.h"

namespace nightbench {

// The kind of each finding, marked if it is from an earlier night.
inline std::vector<std::string> Kinds(const Outcome& outcome) {
  std::vector<std::string> kinds;
  kinds.reserve(outcome.findings.size());
  for (const Finding& finding : outcome.findings) {
    kinds.push_back((finding.is_new ? "" : "old ") + Name(finding.kind));
  }
  return kinds;
}

inline int Number(const Case& subject) { return std::stoi(subject.model); }

// Whole nights, with the real measuring, history and findings, on simulated workers and clocks.
class Nights : public testing::Test {
 protected:
  Nights() { spdlog::set_level(spdlog::level::err); }

  Suite SuiteAt(int revision) const {
    Program program;
    program.revision = std::to_string(revision);
    program.command = {"worker"};
    Suite suite{};
    suite.name = "nightly";
    suite.expected_failures = expected;
    for (int i = 0; i < rows; ++i) {
      Job& job = suite.jobs.emplace_back();
      job.task.subject.model = std::to_string(i);
      job.task.subject.backend = backend;
      job.task.subject.batch = batch;
      job.task.budget_s = budget_s;
      job.task.resolution = resolution;
      job.task.calls = calls;
      job.build = MakeBuild(program);
      if (!with_baseline) continue;
      job.task.baseline = "eager";
      job.baseline = job.build;
    }
    return suite;
  }

  Outcome Run(int revision, const NightOptions& options = {}) {
    if (in_place) machine.upgraded_in_place = std::exchange(revision, 0);
    const Suite suite = SuiteAt(revision);
    const Night night = OpenNight(machine, history, suite);
    MeasureNight(machine, history, night, suite, options);
    return ConcludeNight(history, night, suite);
  }

  // Each revision's latency, as a factor, in every row and backend.
  void Latencies(const std::vector<double>& factors) {
    machine.behaviour = [=](int revision, const Case&) {
      return Behaviour{.latency_s =
                           0.5 * factors.at(std::min<size_t>(revision, factors.size() - 1))};
    };
  }

  SimulatedMachine machine;
  History history;
  int rows = 3;
  std::string backend = "compiled";
  int batch = 1;
  double budget_s = 1e4;
  double resolution = kDefaultResolution;
  int calls = 0;
  bool with_baseline = false;
  bool in_place = false;
  std::vector<ExpectedFailure> expected;
};

}  // namespace nightbench
