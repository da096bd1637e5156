#include "harness/fleet/slurm.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "harness/base/hash.h"
#include "harness/base/installation.h"
#include "harness/base/text.h"
#include "harness/fleet/job_array.h"
#include "harness/fleet/parts.h"
#include "harness/placement/index_list.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

constexpr int kAttempts = 2;
constexpr Seconds kCancelLimit(300);

// The config travels with the job, so that editing its file cannot split a queued night. It may
// hold secrets, so it goes in variables and not in the script, which Slurm keeps and shows. Those
// named SLURM_* are passed on whatever --export says, and Linux takes 128 KB in each.
Environment ConfigInPieces(const Config& config) {
  constexpr size_t kPieceBytes = 100'000;
  Environment pieces;
  for (size_t at = 0; at < config.source.size(); at += kPieceBytes) {
    pieces[fmt::format("SLURM_NIGHTBENCH_SECRET_{:02}", pieces.size())] =
        config.source.substr(at, kPieceBytes);
  }
  return pieces;
}

std::string BatchScript(const Config& config) {
  std::string source;
  for (const auto& [name, piece] : ConfigInPieces(config)) source += "$" + name;
  std::vector<std::string> command = {
      ProgramPath(),        "nightly",
      "--config",           "-",
      "--results",          config.results,
      "--total-partitions", std::to_string(config.unattended.slurm->parts)};
  if (config.deadline_s)
    command.insert(command.end(), {"--deadline", fmt::to_string(*config.deadline_s)});
  return fmt::format(
      "#!/bin/sh\ncd {} && exec {} --partition-id \"$SLURM_ARRAY_TASK_ID\" <<END\n{}\nEND\n",
      ShellQuote(config.folder.native()), ShellJoin(command), source);
}

// Returns false if the deadline came first.
bool RunParts(const JobArray& array, const Parts& parts, const Config& config) {
  const SlurmSettings& slurm = *config.unattended.slurm;
  const Seconds allowed(config.deadline_s.value_or(kNever));
  const auto start = std::chrono::steady_clock::now();
  const auto wait = [&] {
    return array.Wait(allowed - (std::chrono::steady_clock::now() - start));
  };
  // A nightbench that was killed leaves its array running, and those rows need not be lost.
  // Once squeue has answered here, its failures count as an outage, and are waited out.
  if (!wait()) return false;
  parts.Reopen();
  for (int attempt = 1; attempt <= kAttempts; ++attempt) {
    const std::vector<int> unfinished = parts.Unfinished(slurm.parts);
    if (unfinished.empty()) break;
    if (attempt > 1) spdlog::warn("retrying the lost parts: {}", FormatIndexList(unfinished));
    array.Submit(unfinished, BatchScript(config), ConfigInPieces(config), parts.folder(),
                 slurm.options);
    if (!wait()) return false;
  }
  return true;
}

}  // namespace

Outcome RunOnSlurm(const Config& config, History& history) {
  const Parts parts(config);
  const JobArray array("nightbench-" + HashText(fs::weakly_canonical(parts.folder()).native()));
  try {
    if (RunParts(array, parts, config)) {
      return parts.Merge(history, kLostPart);
    }
  } catch (const Interrupted&) {
    ForgetInterrupt();
    array.Cancel();
    throw;
  }
  array.Cancel();
  if (!array.Wait(kCancelLimit))
    throw HarnessError("the deadline came, and Slurm did not end the parts");
  return parts.Merge(history, {Status::kSkipped, DeadlinePassed().what()});
}

}  // namespace nightbench
