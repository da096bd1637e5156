#pragma once

#include <memory>
#include <optional>

#include "harness/base/files.h"
#include "harness/measure/machine.h"

namespace nightbench {

// A recorded build that is neither in its place nor in the archive.
class BuildGone : public CaseFailure {
 public:
  explicit BuildGone(std::string role)
      : CaseFailure(Status::kSkipped, "its files have changed, and there is no archived copy",
                    std::move(role)) {}
};

// One side of a comparison: a source of fresh workers that are proven to be one build.
class Side {
 public:
  struct Started {
    std::shared_ptr<Runner> runner;
    std::optional<double> compile_s;  // Only if the compile was cold.
    std::unique_ptr<TemporaryFolder> cache;
  };

  // A `build` without a fingerprint stands for whatever its program loads now.
  Side(Machine& machine, Launch launch, Build build);

  // Learns what really loads, and returns the worker that showed it. This comes first. A build with
  // a fingerprint must match it, where it is or else from the archive.
  std::unique_ptr<Runner> Identify(bool will_check = false);

  // In place of Identify, for a compile that is too slow to repeat: one worker serves every pair.
  void StartOnce();

  Started Start(bool cold = false);

  // Throws unless a worker that has run is still the build that was identified.
  void Verify(Runner& runner) const;

  const Build& build() const { return build_; }
  const Launch& launch() const { return launch_; }
  const Loaded& first_load() const { return first_load_; }  // Its compile was cold.
  double peak_rss_mb() const { return peak_rss_mb_; }

 private:
  std::unique_ptr<Runner> Try(Program program, bool will_check);
  void Observe(Runner& runner);

  Machine& machine_;
  Launch launch_;
  Build build_;
  Build running_;  // The same contents, at the paths that its workers load.
  FileHashes libraries_;
  std::unique_ptr<TemporaryFolder> cache_;
  std::shared_ptr<Runner> only_worker_;
  Loaded first_load_;
  double peak_rss_mb_ = 0;
};

}  // namespace nightbench
