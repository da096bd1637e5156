#include "harness/measure/side.h"

#include <algorithm>

namespace nightbench {

Side::Side(Machine& machine, Launch launch, Build build)
    : machine_(machine), launch_(std::move(launch)), build_(std::move(build)) {}

std::unique_ptr<Runner> Side::Try(Program program, bool will_check) {
  launch_.program = std::move(program);
  if (launch_.program.caches_compile) {
    // A compile loads more than a cache hit does, so the fingerprint is taken from a second worker.
    cache_ = std::make_unique<TemporaryFolder>();
    launch_.cache = cache_->path();
    first_load_ = machine_.Load(launch_)->loaded();
  }
  Launch traced = launch_;
  traced.will_check = will_check;
  traced.trace_imports = !launch_.program.lists_modules && !launch_.program.archivable;
  std::unique_ptr<Runner> runner = machine_.Load(traced);
  if (!cache_) first_load_ = runner->loaded();
  Observe(*runner);
  return runner;
}

void Side::Observe(Runner& runner) {
  runner.Run(1);  // Some libraries load on first use.
  peak_rss_mb_ = runner.ReadUsage().peak_rss_mb;
  libraries_ = runner.Libraries();
  running_ = MakeBuild(build_.program, runner.Files(), runner.loaded().versions);
}

void Side::StartOnce() {
  launch_.program = build_.program;
  cache_ = std::make_unique<TemporaryFolder>();
  launch_.cache = cache_->path();
  only_worker_ = machine_.Load(launch_);
  first_load_ = only_worker_->loaded();
  Observe(*only_worker_);
  build_ = running_;
}

std::unique_ptr<Runner> Side::Identify(bool will_check) {
  if (build_.fingerprint.empty()) {
    std::unique_ptr<Runner> runner = Try(build_.program, will_check);
    build_ = running_;
    return runner;
  }
  std::vector<Program> places;
  if (machine_.Intact(build_)) places.push_back(build_.program);
  if (auto copy = machine_.KeptCopy(build_)) places.push_back(*std::move(copy));
  for (const Program& place : places) {
    try {
      std::unique_ptr<Runner> runner = Try(place, will_check);
      if (running_.fingerprint == build_.fingerprint) return runner;
    } catch (const CaseFailure&) {
      if (&place == &places.back()) throw;
    }
  }
  throw BuildGone(launch_.role);
}

Side::Started Side::Start(bool cold) {
  if (only_worker_) return {only_worker_, std::nullopt, nullptr};
  Started started;
  Launch launch = launch_;
  if (cache_ && cold) {
    started.cache = std::make_unique<TemporaryFolder>();
    launch.cache = started.cache->path();
  }
  started.runner = machine_.Load(launch);
  if (!cache_ || cold) started.compile_s = started.runner->loaded().compile_s;
  return started;
}

void Side::Verify(Runner& runner) const {
  // A worker may load a library more, or fewer; one in place of another means a moved link.
  const FileHashes libraries = runner.Libraries();
  const bool swapped = !std::ranges::includes(libraries, libraries_) &&
                       !std::ranges::includes(libraries_, libraries);
  if (swapped || !machine_.Intact(running_)) {
    throw CaseFailure(Status::kSkipped, "the build's files changed while it was being measured",
                      launch_.role);
  }
}

}  // namespace nightbench
