#include "harness/bisect/candidates.h"

namespace nightbench {

BisectCandidates CandidatesOfCommits(CommitBuilder& builder, const Planner& planner, const Job& job,
                                     const std::string& good, const std::string& bad) {
  Repository& repository = builder.repository();
  const Commit oldest = repository.Find(good);
  const std::vector<Commit> commits = repository.Between(oldest, repository.Find(bad));
  const auto make = [&builder, &planner, commits, job](size_t index, Seconds time_left) {
    const bool is_end = index == 0 || index + 1 == commits.size();
    const BuildSpec spec = builder.Make(
        commits[index], is_end ? CommitBuilder::Retry::kYes : CommitBuilder::Retry::kNo, time_left);
    Job made = job;
    try {
      made.build = planner.BuildOf(job.task.subject.backend, spec);
      if (!job.task.baseline.empty()) made.baseline = planner.BuildOf(job.task.baseline, spec);
    } catch (const UsageError& no_worker) {
      throw BuildFailure(no_worker.what());
    }
    return made;
  };
  return {commits, [&builder, commits](size_t index) { return builder.IsBuilt(commits[index]); },
          make};
}

BisectCandidates CandidatesOfBuilds(const std::vector<ReadyBuild>& builds) {
  BisectCandidates candidates = {{},
                                 [](size_t) { return true; },
                                 [builds](size_t index, Seconds) { return builds[index].job; }};
  for (const ReadyBuild& build : builds) candidates.commits.push_back({build.label, ""});
  return candidates;
}

}  // namespace nightbench
