#include "harness/fleet/job_array.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>

#include "harness/base/text.h"
#include "harness/placement/index_list.h"
#include "harness/process/command.h"
#include "harness/process/public_variables.h"

namespace nightbench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Seconds kCommandLimit(120);
constexpr Seconds kFirstAnswerLimit(3);
constexpr Seconds kOutageLimit = std::chrono::minutes(30);
// Sites ask users not to poll often, so the pause grows with the time already waited.
constexpr Seconds kShortestPause(0.5), kLongestPause(60);

Command ForOurJobs(const char* program, const std::string& name) {
  Command command = {.arguments = {program, "--name=" + name, fmt::format("--user={}", getuid())},
                     .timeout = kCommandLimit};
  // These are filters that a user has set for their own listings, and would hide our jobs.
  std::erase_if(command.environment, [](const auto& variable) {
    return variable.first.starts_with("SQUEUE_") || variable.first.starts_with("SCANCEL_");
  });
  return command;
}

// Under SLURM_CLUSTERS, a line "CLUSTER: name" is printed even with --noheader.
bool ListsJobs(std::string_view listing) {
  return std::ranges::any_of(Split(listing, '\n'), [](std::string_view line) {
    return !Trim(line).empty() && !line.starts_with("CLUSTER:");
  });
}

}  // namespace

void JobArray::Submit(const std::vector<int>& tasks, const std::string& script,
                      const Environment& variables, const std::filesystem::path& folder,
                      const std::vector<std::string>& options) const {
  Command sbatch = {
      .arguments = {"sbatch"}, .folder = folder, .input = script, .timeout = kCommandLimit};
  // Only sbatch reads these two, and each defeats the wait.
  sbatch.environment.erase("SBATCH_CLUSTERS");
  sbatch.environment.erase("SBATCH_WAIT");
  sbatch.secrets = SecretsAmong(sbatch.environment);
  for (const auto& [name, value] : variables) sbatch.environment[name] = value;
  sbatch.arguments.insert(sbatch.arguments.end(), options.begin(), options.end());
  // Ours come last, where they win. Slurm must not requeue, because we do the retrying.
  sbatch.arguments.insert(
      sbatch.arguments.end(),
      {"--parsable", "--exclusive", "--nodes=1", "--no-requeue", "--job-name=" + name_,
       "--array=" + FormatIndexList(tasks), "--output=part-%a.log", "--open-mode=append"});
  const CommandResult result = RunCommand(sbatch);
  if (!result.ok) throw HarnessError(fmt::format("sbatch {}: {}", result.outcome, result.errors));
  spdlog::info("submitted parts {} as Slurm job {}", FormatIndexList(tasks), Trim(result.output));
}

bool JobArray::Wait(Seconds timeout) const {
  Command squeue = ForOurJobs("squeue", name_);
  squeue.arguments.insert(squeue.arguments.end(), {"--all", "--noheader", "--format=%i"});
  const auto start = Clock::now();
  for (;;) {
    const CommandResult result = RunCommand(squeue);
    if (result.ok) answered_ = Clock::now();
    if (result.ok && !ListsJobs(result.output)) return true;
    // A Slurm that has never answered is more likely absent than down.
    if (Clock::now() - answered_.value_or(start) > (answered_ ? kOutageLimit : kFirstAnswerLimit)) {
      throw HarnessError(fmt::format("squeue {}: {}", result.outcome, result.errors));
    }
    const Seconds waited = Clock::now() - start;
    if (waited >= timeout) return false;
    SleepFor(std::min(std::clamp(waited / 20, kShortestPause, kLongestPause), timeout - waited));
  }
}

void JobArray::Cancel() const {
  const CommandResult result = RunCommand(ForOurJobs("scancel", name_));
  if (!result.ok) spdlog::warn("scancel {}: {}", result.outcome, result.errors);
}

}  // namespace nightbench
