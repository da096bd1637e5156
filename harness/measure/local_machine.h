#pragma once

#include <filesystem>

#include "harness/builds/snapshots.h"
#include "harness/measure/machine.h"

namespace nightbench {

// The real machine, with workers as pinned processes.
class LocalMachine : public Machine {
 public:
  // Old builds come from `results` and its snapshots.
  explicit LocalMachine(const std::filesystem::path& results, const SnapshotSettings& settings = {})
      : archive_(ArchiveIn(results)), snapshots_(settings, results) {}

  // Until this is called, a worker's stderr is only kept to explain its failure.
  void LogTo(const std::filesystem::path& folder);

  // After this, every process labels secrets alike. A problem shows when a build is kept.
  void CreateSnapshots() { snapshots_.Create(); }

  std::unique_ptr<Runner> Load(const Launch& launch) override;
  bool Intact(const FileHashes& files) override;
  Build Conceal(Build whole) override;
  Build Recall(const Build& published) override { return snapshots_.Recall(published); }
  std::string Keep(const Build& build) override;
  std::vector<Launch> WaysToRun(const Build& build, const Launch& launch) override;
  double Now() override;
  HostRecord DescribeHost() override;
  std::map<std::string, double> Probe(const Placement& placement) override;
  Interference ReadSignals(const Placement& placement) override;
  double FreeMemoryMb(const Placement& placement) override;

 private:
  std::optional<Launch> FromArchive(const Build& build, Launch launch);

  Archive archive_;
  Snapshots snapshots_;
  std::filesystem::path logs_;
};

}  // namespace nightbench
