#pragma once

#include <memory>
#include <optional>

#include "harness/base/files.h"
#include "harness/measure/machine.h"
#include "harness/measure/warm_up.h"

namespace nightbench {

// One side of a comparison: a source of fresh workers that are proven to be one build.
class Side {
 public:
  struct Started {
    std::shared_ptr<Runner> runner;
    bool is_cold = false;  // No cache helped its compile.
    std::unique_ptr<TemporaryFolder> cache;
  };

  // A `build` without a fingerprint stands for whatever its program loads now.
  Side(Machine& machine, Launch launch, Build build);

  // Learns what really loads and how it warms up, and returns the worker that showed it. This comes
  // first. A build with a fingerprint must run on its own files, and fails if it cannot.
  std::unique_ptr<Runner> Identify(bool will_check = false);

  // In place of Identify, for a compile that is too slow to repeat: one worker serves every pair.
  void StartOnce();

  Started Start(bool cold = false);

  // Throws unless a worker that has run is still the build that was identified.
  void Verify(Runner& runner) const;

  const Build& build() const { return build_; }
  const Launch& launch() const { return launch_; }
  const Loaded& first_load() const { return first_load_; }                  // Its compile was cold.
  std::optional<double> first_result_s() const { return first_result_s_; }  // Of that load.
  const WarmUp& warm_up() const { return warm_up_; }
  double peak_rss_mb() const { return peak_rss_mb_; }

 private:
  std::unique_ptr<Runner> Try(bool will_check);
  void Observe(Runner& runner);
  void AdoptFootprint(const Runner& runner);

  Machine& machine_;
  Launch launch_;
  Build build_;
  Footprint footprint_;
  FileHashes libraries_;
  std::unique_ptr<TemporaryFolder> cache_;
  std::shared_ptr<Runner> only_worker_;
  Loaded first_load_;
  std::optional<double> first_result_s_;
  WarmUp warm_up_;
  double peak_rss_mb_ = 0;
  bool is_checked_ = false;
};

}  // namespace nightbench
