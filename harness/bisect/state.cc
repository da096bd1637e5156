#include "harness/bisect/state.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "harness/base/text.h"
#include "harness/report/bisection.h"

namespace nightbench {

std::string BisectState::NameOf(size_t index) const {
  return ShortRevision(candidates_.commits.at(index).hash);
}

void BisectState::Step(const std::string& activity) const {
  if (context_.machine.Now() < context_.deadline) return context_.on_step(activity);
  throw SearchStopped(Conclusion::kUnfinished,
                      suspects_ ? fmt::format("time ran out with the search between {} and {}",
                                              NameOf(suspects_->good), NameOf(suspects_->bad))
                                : "time ran out before both ends were reproduced");
}

Job BisectState::Make(size_t index) {
  const std::string activity = "building " + NameOf(index);
  Step(activity);
  made_.insert(index);
  result_.builds = made_.size();
  try {
    return candidates_.make(index, Seconds(context_.deadline - context_.machine.Now()));
  } catch (const BuildFailure&) {
    Step(activity);  // The deadline may be what ended it.
    throw;
  }
}

void BisectState::Skip(size_t index, const std::string& reason) {
  skipped_.insert(index);
  result_.skipped.push_back(fmt::format("{}: {}", NameOf(index), Split(reason, '\n').front()));
  spdlog::info("skipping {}: {}", NameOf(index), reason);
}

std::optional<size_t> BisectState::Choose(Span span,
                                          const std::function<double(size_t)>& share_up_to) const {
  constexpr double kWorthOfNoBuild = 1.5;
  std::optional<size_t> best;
  double most = -1;
  for (size_t index = span.good + 1; index < span.bad; ++index) {
    if (IsSkipped(index)) continue;
    const double share = share_up_to(index);
    double worth = std::min(share, 1 - share);
    if (worth * kWorthOfNoBuild > most && candidates_.is_built(index)) worth *= kWorthOfNoBuild;
    if (worth <= most) continue;
    most = worth;
    best = index;
  }
  return best;
}

Culprit& BisectState::Blame(Span span) {
  const auto position = std::distance(blamed_.begin(), blamed_.insert(span.bad).first);
  Culprit& culprit = *result_.culprits.emplace(result_.culprits.begin() + position);
  culprit.revision = candidates_.commits[span.bad].hash;
  culprit.title = candidates_.commits[span.bad].title;
  culprit.parent = candidates_.commits[span.good].hash;
  for (size_t index = span.good + 1; index < span.bad; ++index) {
    culprit.untestable.push_back(candidates_.commits[index].hash);
  }
  result_.conclusion = Conclusion::kFound;
  return culprit;
}

}  // namespace nightbench
