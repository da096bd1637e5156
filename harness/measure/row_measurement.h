#pragma once

#include <functional>
#include <optional>

#include "harness/measure/reference_builds.h"

namespace nightbench {

// The measuring of one row, in steps of about one pair, so that rows can take turns.
class RowMeasurement {
 public:
  RowMeasurement(const MeasureContext& context, Job job, RowHistory earlier);
  RowMeasurement(const RowMeasurement&) = delete;
  RowMeasurement& operator=(const RowMeasurement&) = delete;

  // Each takes one step, and returns false if its stage has none left.
  bool Screen();
  bool Confirm(double error_level);

  // After screening: the figures that need fresh pairs, and how far the worst has moved.
  int UnconfirmedCount();
  double LargestChange();

  Row Finish(double error_level);

 private:
  std::function<void()> NextPair();  // Nothing once screening needs none.
  std::vector<double> TimedCallsOfRow();
  void Step(const char* activity, const std::function<void()>& step);
  bool InBudget() const { return row_.elapsed_s < job_.task.budget_s; }
  bool HasTimeFor(const PairedComparison& comparison) const {
    return InBudget() || comparison.IsLargeLoss();
  }

  void Prepare();
  std::unique_ptr<Runner> Enter(std::optional<Side>& side, const Case& subject, const Build& build,
                                const std::string& role);
  void FollowUp();
  bool BaselineIsSuspect(const Change& stored);
  bool AnchorIsDue(Metric metric, const Anchor& anchor, const Change& tonight);

  bool Has(Metric metric) const;
  std::vector<PairSeries*> AllSeries();
  std::vector<double> WorkerFigures(Metric metric);
  Change Compare(Metric metric, const Reference& reference, double error_level);
  std::optional<Change> MachineChange(const Change& paired);
  Change CompareWithStored(const Reference& stored, std::optional<double> latency);

  void ReportFigures();
  void ReportCalls();
  void ReportChanges(double error_level);
  void ReportRepeat();
  void ReportStability();
  void ReportExplanations();

  const MeasureContext& context_;
  Job job_;
  RowHistory earlier_;
  Row row_;
  std::optional<Side> subject_;
  std::optional<Side> baseline_;
  std::optional<ReferenceBuilds> references_;
  std::optional<PairSeries> speedup_;  // Against the baseline, or alone.
  std::optional<PairSeries> repeat_;   // Against itself, when the build has not changed.
  std::optional<PairSeries> alone_;    // For the calls that the task asks for.
  size_t speedup_pairs_;
  bool followed_up_ = false;
  std::vector<Metric> due_anchors_;
  std::vector<RowHistory::OpenItem> rechecked_;
};

}  // namespace nightbench
