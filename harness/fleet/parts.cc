#include "harness/fleet/parts.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

#include "harness/base/files.h"
#include "harness/base/hash.h"
#include "harness/base/text.h"
#include "harness/night/night_host.h"
#include "harness/night/results.h"
#include "harness/night/sound_history.h"
#include "harness/process/capture.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char* kPlanFile = "plan.json";
constexpr const char* kFinishedMark = "finished";

struct SharedPlan {
  Night night;  // As the first part opened it.
  int total = 0;
  std::vector<Task> tasks;
  std::vector<int> part_of_task;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SharedPlan, night, total, tasks, part_of_task)

fs::path Draft(const fs::path& folder) {
  return folder / fmt::format("draft-{:08x}", std::random_device()());
}

// What a scheduler kept of the parts' output.
std::vector<fs::path> Logs(const fs::path& folder) {
  std::vector<fs::path> logs;
  std::error_code no_folder;
  for (const auto& entry : fs::directory_iterator(folder, no_folder)) {
    if (entry.path().extension() == ".log") logs.push_back(entry);
  }
  return logs;
}

std::string LastWords(const fs::path& folder) {
  const std::vector<fs::path> logs = Logs(folder);
  if (logs.empty()) return "";
  const std::string text = ReadFile(logs.front());
  return fmt::format("; {} ends: {}", logs.front().filename().string(),
                     AsText(Split(Trim(text), '\n').back()));
}

SharedPlan ReadPlan(const fs::path& folder) {
  try {
    return json::parse(ReadFile(folder / kPlanFile));
  } catch (const json::exception& error) {
    throw HarnessError(
        fmt::format("{} is damaged: {}", (folder / kPlanFile).string(), error.what()));
  }
}

// Offers this part's plan, and returns that of whichever part was first.
SharedPlan AgreeOnPlan(const fs::path& folder, const History& history, const Night& night,
                       const Suite& suite, int total) {
  SharedPlan ours = {night, total, {}, {}};
  std::vector<double> seconds;
  for (const Job& job : suite.jobs) {
    ours.tasks.push_back(job.task);
    seconds.push_back(EstimateSeconds(history, suite.name, job));
  }
  ours.part_of_task = Balance(seconds, total);

  // Unlike renaming, linking never replaces, and it is atomic on NFS too.
  const fs::path draft = Draft(folder);
  WriteFileAtomically(draft, Dump(ours));
  std::error_code error;
  fs::create_hard_link(draft, folder / kPlanFile, error);
  fs::remove(draft);
  if (error && error != std::errc::file_exists) {
    throw HarnessError(
        fmt::format("cannot store the plan in {}: {}", folder.string(), error.message()));
  }

  SharedPlan agreed = ReadPlan(folder);
  if (agreed.total != total || agreed.night.plan != night.plan) {
    throw UsageError(fmt::format(
        "this night was begun in {} parts with another config, build, number of parts or kind of "
        "host; merge it, or remove {}",
        agreed.total, folder.string()));
  }
  return agreed;
}

}  // namespace

std::vector<int> Balance(std::span<const double> seconds, int parts) {
  std::vector<size_t> longest_first(seconds.size());
  std::iota(longest_first.begin(), longest_first.end(), 0);
  std::ranges::stable_sort(longest_first, std::greater(), [&](size_t i) { return seconds[i]; });
  std::vector<std::pair<double, int>> loads(parts);  // Seconds, then cases.
  std::vector<int> part_of(seconds.size());
  for (const size_t i : longest_first) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest = {lightest->first + seconds[i], lightest->second + 1};
    part_of[i] = lightest - loads.begin();
  }
  return part_of;
}

Parts::Parts(const Config& config) : config_(config) {
  // Naming the prior night keeps parts from being merged twice, or after a later night.
  const auto prior = HistoryIn(config_.results).LastFinishedNight(config.suite);
  folder_ = PartsIn(config_.results) /
            fmt::format("{}-after-{}", HashText(config.suite), prior ? prior->id : "none");
}

fs::path Parts::Attempt(int id, int number) const {
  return folder_ / fmt::format("{}.{}", id, number);
}

int Parts::CountAttempts(int id) const {
  int count = 0;
  while (fs::exists(Attempt(id, count + 1))) ++count;
  return count;
}

fs::path Parts::BeginAttempt(int id) const {
  const int before = CountAttempts(id);
  const fs::path source = before > 0 ? Attempt(id, before) : config_.results,
                 draft = Draft(folder_);
  HistoryIn(source).CopyTo(draft);
  fs::rename(draft, Attempt(id, before + 1));
  return Attempt(id, before + 1);
}

std::vector<Row> Parts::Measure(int id, int total) const {
  const Suite suite = Planner(config_).PlanSuite();
  NightHost host(config_, fmt::format("part {} of a night of {}", id, suite.name));
  const fs::path attempt = BeginAttempt(id);
  History history(attempt, History::Access::kWrite);
  const Night night = OpenNight(host.machine(), history, suite);
  const SharedPlan plan = AgreeOnPlan(folder_, history, night, suite, total);

  std::set<std::string> keys;
  for (size_t i = 0; i < plan.tasks.size(); ++i) {
    if (plan.part_of_task.at(i) == id) keys.insert(Key(plan.tasks[i].subject));
  }
  host.machine().LogTo(WorkerLogsIn(config_.results, plan.night));
  host.Measure(history, night, suite, keys);
  WriteFileAtomically(attempt / kFinishedMark, "");
  return history.Rows(night);
}

std::vector<int> Parts::Unfinished(int total) const {
  std::vector<int> ids;
  for (int id = 0; id < total; ++id) {
    if (!fs::exists(Attempt(id, CountAttempts(id)) / kFinishedMark)) ids.push_back(id);
  }
  return ids;
}

void Parts::Reopen() const {
  fs::create_directories(folder_);
  fs::remove(folder_ / kPlanFile);
  for (const auto& entry : fs::directory_iterator(folder_)) {
    if (entry.is_directory()) fs::remove(entry.path() / kFinishedMark);
  }
}

Outcome Parts::Merge(History& history, const Unmeasured& unmeasured) const {
  if (!fs::exists(folder_ / kPlanFile)) {
    throw HarnessError(fmt::format("no part of the next night of {} has started in {}{}",
                                   config_.suite, folder_.string(), LastWords(folder_)));
  }
  SharedPlan plan = ReadPlan(folder_);
  plan.night.config = config_.file;
  Suite suite = {config_.suite, {}, Planner(config_).ExpectedFailures()};
  for (const Task& task : plan.tasks) suite.jobs.emplace_back().task = task;

  FollowRenames(history, suite);
  const Night night = AdoptNight(history, plan.night);
  for (int id = 0; id < plan.total; ++id) {
    // The last attempt may be one that refused the plan.
    int attempt = CountAttempts(id);
    while (attempt > 0 && !history.Merge(Attempt(id, attempt), night)) --attempt;
    if (attempt == 0) spdlog::warn("part {} of night {} has nothing to merge", id, night.id);
  }
  const fs::path logs = WorkerLogsIn(config_.results, night);
  fs::create_directories(logs);
  for (const fs::path& log : Logs(folder_)) {
    fs::copy_file(log, logs / log.filename(), fs::copy_options::overwrite_existing);
  }
  Outcome outcome = ConcludeNight(
      history, night, suite,
      [&](const Outcome& ended) { Publish(config_.results, history, ended); }, unmeasured);
  fs::remove_all(folder_);
  Prune(config_, history);
  return outcome;
}

}  // namespace nightbench
