#include "harness/measure/side.h"

#include <algorithm>
#include <exception>
#include <set>

#include "harness/base/clock.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// Tells what the worker wrote on its night, or what its case names tonight, from the build.
std::function<bool(const fs::path&)> OutsideOf(const Build& build, const Case& subject) {
  const auto real = [](const std::string& path) {
    std::error_code absent;
    return fs::canonical(path, absent);
  };
  // An ONNX file's external data lies beside it.
  const bool is_another_model =
      IsOnnxFile(subject.model) && !build.files.contains(RecordedPath(build, subject.model));
  return [&build, weights = real(subject.weights), inputs = real(subject.inputs),
          model_folder = is_another_model ? real(subject.model).parent_path()
                                          : fs::path()](const fs::path& file) {
    for (fs::path at = file; at.has_relative_path(); at = at.parent_path()) {
      const auto found = build.paths.find(at);
      if (found != build.paths.end() && found->second.type == PathState::Type::kWritten)
        return true;
    }
    return file == weights || file == inputs || file.parent_path() == model_folder;
  };
}

// A file that a worker read which shows that it is not the recorded build; empty if there is none.
std::string ForeignFile(const Build& build, const Launch& launch, const Footprint& footprint) {
  const auto is_outside = OutsideOf(build, launch.subject);
  const auto contents = [](const FileHashes& files) {
    std::set<std::string> hashes;
    for (const auto& [path, hash] : files) hashes.insert(hash);
    return hashes;
  };
  const std::set<std::string> recorded = contents(build.files);
  // Unless its links are restored, another file may stand where one of its own did.
  const bool may_be_swapped = (build.paths.empty() || !launch.restore) &&
                              !std::ranges::includes(contents(footprint.files), recorded);
  for (const auto& [path, hash] : footprint.files) {
    if (const auto own = build.files.find(path); own != build.files.end()) {
      if (own->second != hash && !launch.borrowed.contains(path)) return path;
    } else if (!recorded.contains(hash) && !is_outside(path)) {
      if (may_be_swapped || !footprint.changed_at.contains(path) ||
          footprint.changed_at.at(path) > build.recorded)
        return path;
    }
  }
  using Type = PathState::Type;
  for (const auto& [path, now] : footprint.paths) {
    const auto found = build.paths.find(path);
    if (found == build.paths.end() || is_outside(path)) continue;
    const PathState& then = found->second;
    const auto is_own = [](Type type) { return type == Type::kWritten || type == Type::kCache; };
    if (is_own(now.type) || is_own(then.type) || path.ends_with("/__pycache__")) continue;
    if ((now.type == Type::kAbsent) != (then.type == Type::kAbsent) ||
        (then.type == Type::kLink && now.target != then.target) ||
        (then.type == Type::kSeen && now.size != then.size)) {
      return path;
    }
  }
  return "";
}

}  // namespace

Side::Side(Machine& machine, Launch launch, Build build)
    : machine_(machine), launch_(std::move(launch)), build_(std::move(build)) {}

std::unique_ptr<Runner> Side::Try(bool will_check) {
  if (launch_.program.caches_compile) {
    cache_ = std::make_unique<TemporaryFolder>();
    launch_.cache = cache_->path();
  }
  Launch watched = launch_;
  watched.watch = true;
  watched.will_check = will_check;
  std::unique_ptr<Runner> runner = machine_.Load(watched);
  first_load_ = runner->loaded();
  Observe(*runner);
  first_result_s_ = runner->FirstResultSeconds();
  if (!cache_ && !footprint_.filled_a_cache) return runner;

  // Later workers find the cache full, and read other files. Only a compile cache starts empty
  // again.
  Footprint cold = cache_ ? std::move(footprint_) : Footprint();
  runner.reset();
  runner = machine_.Load(watched);
  Observe(*runner);
  AddColdStart(std::move(cold), footprint_);
  return runner;
}

void Side::Observe(Runner& runner) {
  warm_up_ = LearnWarmUp(machine_, runner, launch_);
  peak_rss_mb_ = runner.ReadPeakMemoryMb();
  libraries_ = runner.Libraries();
  footprint_ = runner.Files();
  launch_.tokens_in_files = footprint_.tokens;
}

void Side::AdoptFootprint(const Runner& runner) {
  Build whole = MakeBuild(launch_.program, footprint_.files, runner.loaded().versions,
                          std::move(footprint_.paths));
  whole.inherited = FileChoosingEnvironment();
  whole.recorded = Now();
  build_ = machine_.Conceal(std::move(whole));
}

void Side::StartOnce() {
  launch_.program = build_.program;
  cache_ = std::make_unique<TemporaryFolder>();
  launch_.cache = cache_->path();
  only_worker_ = machine_.Load(launch_);
  first_load_ = only_worker_->loaded();
  Observe(*only_worker_);
  first_result_s_ = only_worker_->FirstResultSeconds();
  AdoptFootprint(*only_worker_);
}

std::unique_ptr<Runner> Side::Identify(bool will_check) {
  is_checked_ = will_check;
  if (build_.fingerprint.empty()) {
    launch_.program = build_.program;
    if (build_.format == 1 || !build_.program.secret_labels.empty()) {
      // It is a stored build that never started.
      launch_.tonights_secrets = build_.program.secrets;
      launch_.program = machine_.Recall(build_).program;
      launch_.program.secrets.insert(build_.program.secrets.begin(), build_.program.secrets.end());
    }
    std::unique_ptr<Runner> runner = Try(will_check);
    AdoptFootprint(*runner);
    return runner;
  }
  if (!build_.whole) build_.whole = std::make_shared<const Build>(machine_.Recall(build_));
  std::exception_ptr failure;
  bool has_run = false;
  for (Launch& way : machine_.WaysToRun(*build_.whole, launch_)) {
    // Only a build that ran and failed can have a token to blame.
    if (failure && !has_run && way.borrowed != launch_.borrowed) break;
    launch_ = std::move(way);
    try {
      std::unique_ptr<Runner> runner = Try(will_check);
      const std::string foreign = ForeignFile(*build_.whole, launch_, footprint_);
      if (foreign.empty()) return runner;
      throw CaseFailure(
          Status::kSkipped,
          "it now reads " + MaskedFor(launch_, foreign) + ", which is not as it was on its night",
          launch_.role);
    } catch (const CaseFailure& latest) {
      // That it ran and failed says more than that another way could not start it.
      if (!has_run) failure = std::current_exception();
      has_run |= latest.status != Status::kSkipped;
    }
  }
  std::rethrow_exception(failure);
}

Side::Started Side::Start(bool cold) {
  if (only_worker_) return {only_worker_, false, nullptr};
  Started started;
  Launch launch = launch_;
  if (cache_ && cold) {
    started.cache = std::make_unique<TemporaryFolder>();
    launch.cache = started.cache->path();
  }
  started.runner = machine_.Load(launch);
  // A command checks itself each time that it runs.
  if (const auto accuracy =
          is_checked_ && launch.program.one_shot ? started.runner->Check() : std::nullopt;
      accuracy && !accuracy->passed) {
    throw CaseFailure(Status::kFailAccuracy, "the command's check failed in a later run",
                      launch.role);
  }
  started.is_cold = !cache_ || cold;
  return started;
}

void Side::Verify(Runner& runner) const {
  // A worker may load a library more, or fewer; one in place of another means a moved link.
  const FileHashes libraries = runner.Libraries();
  const bool swapped = !std::ranges::includes(libraries, libraries_) &&
                       !std::ranges::includes(libraries_, libraries);
  // A restored worker gets the recorded files whatever happens to the real ones.
  const bool is_restored = launch_.restore && !launch_.restore->paths.empty();
  if (swapped || (!is_restored && !machine_.Intact(footprint_.code))) {
    throw CaseFailure(Status::kSkipped, "the build's files changed while it was being measured",
                      launch_.role);
  }
}

}  // namespace nightbench
