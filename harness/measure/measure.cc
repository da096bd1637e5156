#include "harness/measure/measure.h"

#include <list>

#include "harness/measure/trial.h"

namespace nightbench {
namespace {

void MeasureGroup(std::list<Trial> screening, double error_level,
                  const std::function<void(Row)>& on_row) {
  std::list<Trial> suspects;
  while (!screening.empty()) {
    for (auto next = screening.begin(); next != screening.end();) {
      const auto trial = next++;
      if (trial->Screen()) continue;
      if (trial->Doubts() > 0) {
        suspects.splice(suspects.end(), screening, trial);
      } else {
        on_row(trial->Finish(error_level));
        screening.erase(trial);
      }
    }
  }

  int doubts = 0;
  for (Trial& trial : suspects) doubts += trial.Doubts();
  suspects.sort([](Trial& a, Trial& b) { return a.Suspicion() > b.Suspicion(); });
  while (!suspects.empty()) {
    for (auto next = suspects.begin(); next != suspects.end();) {
      const auto trial = next++;
      if (trial->Confirm(error_level / doubts)) continue;
      on_row(trial->Finish(error_level / doubts));
      suspects.erase(trial);
    }
  }
}

}  // namespace

void MeasureRows(const Bench& bench, std::span<const Job> jobs, size_t suite_size,
                 const std::function<Past(const Job&)>& past_of,
                 const std::function<void(Row)>& on_row) {
  while (!jobs.empty()) {
    const size_t size = std::min(jobs.size(), kGroupSize);
    std::list<Trial> trials;
    for (const Job& job : jobs.first(size)) trials.emplace_back(bench, job, past_of(job));
    // Each group spends its own share of the night's error, so its rows finish before the next
    // starts, and a deadline or another host's part cannot hold a verdict back.
    MeasureGroup(std::move(trials), kNightErrorLevel * size / suite_size, on_row);
    jobs = jobs.subspan(size);
  }
}

Row MeasureRow(const Bench& bench, const Job& job, const Past& past) {
  Row result;
  MeasureRows(
      bench, {&job, 1}, 1, [&](const Job&) { return past; },
      [&](Row row) { result = std::move(row); });
  return result;
}

Past PastOf(const Bench& bench, const Build& old_build, std::span<const Metric> metrics) {
  bench.history.Save(old_build);
  Past past;
  for (Metric metric : metrics) past.prior[metric].build = old_build.id;
  return past;
}

Build IdentifyBuild(Lab& lab, const Job& job) {
  Contender contender(lab, LaunchOf(job), job.build);
  contender.Identify();
  return contender.build();
}

}  // namespace nightbench
