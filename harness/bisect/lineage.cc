#include "harness/bisect/lineage.h"

namespace nightbench {

Lineage LineageOfCommits(Workshop& workshop, const Planner& planner, const Job& job,
                         const std::string& good, const std::string& bad) {
  Repository& repository = workshop.repository();
  const Commit oldest = repository.Find(good);
  const std::vector<Commit> commits = repository.Between(oldest, repository.Find(bad));
  const auto make = [&workshop, &planner, commits, job](size_t index, Seconds time_left) {
    const bool is_end = index == 0 || index + 1 == commits.size();
    const BuildSpec spec = workshop.Make(
        commits[index], is_end ? Workshop::Retry::kYes : Workshop::Retry::kNo, time_left);
    Job made = job;
    try {
      made.build = planner.BuildOf(job.task.subject.backend, spec);
      if (!job.task.baseline.empty()) made.baseline = planner.BuildOf(job.task.baseline, spec);
    } catch (const UsageError& no_worker) {
      throw BuildFailure(no_worker.what());
    }
    return made;
  };
  return {commits, [&workshop, commits](size_t index) { return workshop.IsBuilt(commits[index]); },
          make};
}

Lineage LineageOfBuilds(const std::vector<ReadyBuild>& builds) {
  Lineage lineage = {{},
                     [](size_t) { return true; },
                     [builds](size_t index, Seconds) { return builds[index].job; }};
  for (const ReadyBuild& build : builds) lineage.commits.push_back({build.label, ""});
  return lineage;
}

}  // namespace nightbench
