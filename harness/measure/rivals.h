#pragma once

#include <map>
#include <memory>
#include <optional>

#include "harness/measure/duel.h"
#include "harness/measure/inspect.h"

namespace nightbench {

// The older builds that one row is compared with. Each is started once, however many metrics ask
// for it, and one that cannot run leaves the stored figures to compare with.
class Rivals {
 public:
  // `baseline` is null for a row without one.
  Rivals(const Bench& bench, const Task& task, const Series& series, Contender& subject,
         Contender* baseline);

  // Sees to it that `metric` is measured against the reference's build. Returns false if
  // that is tonight's own, or cannot run.
  bool Challenge(Metric metric, const Reference& reference);

  // The paired result of a challenge, or else a comparison of `figures` with the stored one.
  // `figures` has a value from each of tonight's workers.
  Change Compare(Metric metric, const Reference& reference, const std::vector<double>& figures,
                 double error_level) const;

  Explanation Explain(Metric metric, const Change& change);

  // Returns false unless the failure is an older build's, which then takes no more part.
  bool Withdraw(const CaseFailure& failure);

  bool SameBuild(Metric metric, const Reference& reference) const;
  std::vector<Duel*> Duels();
  std::vector<std::string> Notes() const;

 private:
  struct Rival {
    std::unique_ptr<Contender> contender;
    std::optional<Duel> warm;
    std::optional<Duel> cold;
    std::string trouble;             // Why it cannot be paired.
    std::optional<Verdict> instead;  // The verdict, if stored figures are no use either.
  };

  Contender& Champion(Metric metric) const;
  std::string Role(Metric metric, const Reference& reference) const;
  void Admit(Rival& rival, Metric metric, const Reference& reference);
  std::optional<Change> Paired(const Rival& rival, Metric metric, double error_level) const;

  const Bench& bench_;
  const Task& task_;
  const Series& series_;
  Contender& subject_;
  Contender* baseline_;
  std::map<std::string, Rival> rivals_;  // By role.
};

}  // namespace nightbench
