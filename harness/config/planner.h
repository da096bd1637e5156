#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/config/catalog.h"
#include "harness/config/config.h"
#include "harness/records/job.h"

namespace nightbench {

// The jobs that a night runs.
struct Suite {
  std::string name;
  std::vector<Job> jobs;  // With distinct keys.
  std::vector<ExpectedFailure> expected_failures;
  std::string config{};  // Its file.
  int keep_builds = 0;
};

// Fills in what a request leaves open, for this host. Every mistake is a UsageError.
class Planner {
 public:
  explicit Planner(const Config& config) : config_(config), topology_(ReadTopology()) {}

  Job Plan(const Request& request);
  Suite PlanSuite();
  std::vector<ExpectedFailure> ExpectedFailures();  // With aliases resolved.

  // A backend's build, before it has run.
  Build BuildOf(const std::string& backend, const BuildSpec& build) const;

 private:
  const Backend& FindBackend(const std::string& name) const;
  const std::vector<ModelInfo>& Models(Runtime runtime);
  // The config's cases, with one for each model that a suite or a pattern selects.
  std::vector<Request> SelectedCases();
  void PlanOnnx(const Request& request, Job& job);
  void RequireImportable();

  const Config& config_;
  Topology topology_;
  std::map<Runtime, std::vector<ModelInfo>> models_;
  std::map<std::string, OnnxInfo> onnx_files_;  // By the key of the case that was asked about.
};

}  // namespace nightbench
