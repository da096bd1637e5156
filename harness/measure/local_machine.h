#pragma once

#include <filesystem>

#include "harness/builds/archive.h"
#include "harness/measure/machine.h"

namespace nightbench {

// The real machine, with workers as pinned processes.
class LocalMachine : public Machine {
 public:
  explicit LocalMachine(Archive archive) : archive_(std::move(archive)) {}

  // Until this is called, a worker's stderr is only kept to explain its failure.
  void LogTo(const std::filesystem::path& folder);

  std::unique_ptr<Runner> Load(const Launch& launch) override;
  bool Intact(const Build& build) override;
  void Keep(const Build& build) override { archive_.Store(build); }
  std::optional<Program> KeptCopy(const Build& build) override { return archive_.Find(build); }
  double Now() override;
  HostRecord DescribeHost() override;
  std::map<std::string, double> Probe(const Placement& placement) override;
  Interference ReadSignals(const Placement& placement) override;
  double FreeMemoryMb(const Placement& placement) override;

 private:
  Archive archive_;
  std::filesystem::path logs_;
};

}  // namespace nightbench
