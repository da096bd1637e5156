#pragma once

#include <functional>
#include <optional>

#include "harness/measure/rivals.h"

namespace nightbench {

// The measuring of one row, in steps of about one pair, so that rows can take turns.
class Trial {
 public:
  Trial(const Bench& bench, Job job, Past past);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  // Each takes one step, and returns false if its stage has none left.
  bool Screen();
  bool Confirm(double error_level);

  // After screening: the figures that need fresh pairs, and how far the worst has moved.
  int Doubts();
  double Suspicion();

  Row Finish(double error_level);

 private:
  PairSeries* NextToScreen();
  void Step(const char* activity, const std::function<void()>& step);
  bool InBudget() const { return row_.elapsed_s < job_.task.budget_s; }
  bool HasTimeFor(const Duel& duel) const { return InBudget() || duel.IsGlaring(); }

  void Prepare();
  std::unique_ptr<Runner> Enter(std::optional<Contender>& contender, const Case& subject,
                                const Build& build, const std::string& role);
  void FollowUp();
  bool BaselineIsSuspect(const Change& stored);
  bool AnchorIsDue(Metric metric, const Anchor& anchor, const Change& tonight);

  bool Has(Metric metric) const;
  std::vector<PairSeries*> AllSeries();
  std::vector<double> Figures(Metric metric);
  Change Compare(Metric metric, const Reference& reference, double error_level);
  std::optional<Change> MachineChange(const Change& paired) const;

  void ReportFigures();
  void ReportChanges(double error_level);
  void ReportRepeat();
  void ReportStability();
  void ReportExplanations();

  const Bench& bench_;
  Job job_;
  Past past_;
  Row row_;
  std::optional<Contender> subject_;
  std::optional<Contender> baseline_;
  std::optional<Rivals> rivals_;
  std::optional<PairSeries> speedup_;  // Against the baseline, or alone.
  std::optional<PairSeries> repeat_;   // Against itself, when the build has not changed.
  size_t speedup_pairs_;
  bool followed_up_ = false;
  std::vector<Metric> due_anchors_;
  std::vector<Past::OpenItem> rechecked_;
};

}  // namespace nightbench
