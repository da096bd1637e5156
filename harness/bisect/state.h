#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "harness/bisect/candidates.h"
#include "harness/measure/context.h"
#include "harness/records/bisection.h"

namespace nightbench {

// Builds by their place among the candidates. A culprit comes after `good`, and is `bad` at the
// latest.
struct Span {
  size_t good = 0;
  size_t bad = 0;
};

// Ends a search early.
struct SearchStopped : std::runtime_error {
  SearchStopped(Conclusion conclusion, const std::string& why)
      : std::runtime_error(why), conclusion(conclusion) {}

  Conclusion conclusion;
};

// What every kind of search keeps: the builds that it has made or had to skip, and its result.
class BisectState {
 public:
  BisectState(const MeasureContext& context, const BisectCandidates& candidates, Bisection& result)
      : context_(context), candidates_(candidates), result_(result) {}

  const MeasureContext& context() const { return context_; }
  Bisection& result() { return result_; }
  Span Whole() const { return {0, candidates_.commits.size() - 1}; }
  std::string NameOf(size_t index) const;

  // Throws SearchStopped once the context's deadline has passed.
  void Step(const std::string& activity) const;

  // Throws BuildFailure.
  Job Make(size_t index);

  void Skip(size_t index, const std::string& reason);
  bool IsSkipped(size_t index) const { return skipped_.contains(index); }

  // Of the builds inside the span that are not skipped, the one whose test says most for its cost.
  // `share_up_to` gives the chance that the culprit is that build or an earlier one.
  std::optional<size_t> Choose(Span span, const std::function<double(size_t)>& share_up_to) const;

  // Names `span.bad`, whose span holds only skipped builds.
  Culprit& Blame(Span span);

  // How far the search has come, in case time runs out.
  void Suspect(Span span) { suspects_ = span; }

 private:
  const MeasureContext& context_;
  const BisectCandidates& candidates_;
  Bisection& result_;
  std::set<size_t> made_;
  std::set<size_t> skipped_;
  std::set<size_t> blamed_;
  std::optional<Span> suspects_;
};

}  // namespace nightbench
