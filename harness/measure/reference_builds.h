#pragma once

#include <map>
#include <memory>
#include <optional>

#include "harness/measure/inspect.h"
#include "harness/measure/paired_comparison.h"

namespace nightbench {

// The older builds that one row is compared with. Each is started once, however many metrics ask
// for it, and one that cannot run leaves the stored figures to compare with.
class ReferenceBuilds {
 public:
  // `baseline` is null for a row without one.
  ReferenceBuilds(const MeasureContext& context, const Task& task, const RowHistory& earlier,
                  Side& subject, Side* baseline);

  // Sees to it that `metric` is measured against the reference's build. Returns false if
  // that is tonight's own, or cannot run.
  bool Require(Metric metric, const Reference& reference);

  // The paired result, if there is one, or else a comparison of `figures` with the stored one.
  // `figures` has a value from each of tonight's workers.
  Change Compare(Metric metric, const Reference& reference, const std::vector<double>& figures,
                 double error_level) const;

  Explanation Explain(Metric metric, const Change& change);

  // Returns false unless the failure is an older build's, which then takes no more part.
  bool Withdraw(const CaseFailure& failure);

  bool SameBuild(Metric metric, const Reference& reference) const;
  // Whether the old side runs with some of tonight's secrets.
  bool Borrows(Metric metric, const Reference& reference) const;
  std::vector<PairedComparison*> Comparisons();
  std::vector<std::string> Notes() const;

 private:
  struct ReferenceBuild {
    std::unique_ptr<Side> side;
    std::optional<PairedComparison> warm;
    std::optional<PairedComparison> cold;
    std::string trouble;             // Why it cannot be paired.
    std::optional<Verdict> instead;  // The verdict, if stored figures are no use either.
  };

  Side& NewSide(Metric metric) const;
  std::string Role(Metric metric, const Reference& reference) const;
  void Admit(ReferenceBuild& old, Metric metric, const Reference& reference);
  std::optional<Change> Paired(const ReferenceBuild& old, Metric metric, double error_level) const;

  const MeasureContext& context_;
  const Task& task_;
  const RowHistory& earlier_;
  Side& subject_;
  Side* baseline_;
  std::map<std::string, ReferenceBuild> references_;  // By role.
};

}  // namespace nightbench
