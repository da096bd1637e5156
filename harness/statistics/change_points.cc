#include "harness/statistics/change_points.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <queue>

#include "harness/statistics/summary.h"

namespace nightbench {
namespace {

constexpr size_t kMinSegment = 3;

// The sum of distances from the median, for a set that only grows.
class DistanceFromMedian {
 public:
  void Add(double value) {
    lower_.push(value);
    balance_ -= value;
    MoveUp();
    if (upper_.size() > lower_.size()) MoveDown();
  }
  double sum() const { return balance_ + (lower_.size() > upper_.size() ? lower_.top() : 0); }

 private:
  void MoveUp() {
    balance_ += 2 * lower_.top();
    upper_.push(lower_.top());
    lower_.pop();
  }
  void MoveDown() {
    balance_ -= 2 * upper_.top();
    lower_.push(upper_.top());
    upper_.pop();
  }

  std::priority_queue<double> lower_;
  std::priority_queue<double, std::vector<double>, std::greater<>> upper_;
  double balance_ = 0;  // The upper half's sum less the lower half's.
};

// The MAD misses noise that flips between two levels on fewer than half of the steps, and every run
// at one level would then be a change. A high quantile of the steps sees it.
double Noise(const std::vector<double>& series) {
  constexpr double kQuantile = 0.8;
  constexpr double kDeviationsAtQuantile = 1.2816;  // Of a Gaussian's absolute value.
  constexpr double kFloor = 0.001;                  // Rounded figures can repeat exactly.
  std::vector<double> sizes;
  for (size_t i = 1; i < series.size(); ++i) sizes.push_back(std::abs(series[i] - series[i - 1]));
  std::ranges::sort(sizes);
  const double large = sizes[static_cast<size_t>(kQuantile * (sizes.size() - 1))];
  return std::max({StepNoise(series), large / kDeviationsAtQuantile / std::numbers::sqrt2, kFloor});
}

double SumOfDistances(const std::vector<double>& values) {
  DistanceFromMedian distance;
  for (double value : values) distance.Add(value);
  return distance.sum();
}

// The median slope between points half the series apart.
double Slope(const std::vector<double>& series) {
  const size_t gap = series.size() / 2;
  std::vector<double> slopes;
  for (size_t i = gap; i < series.size(); ++i)
    slopes.push_back((series[i] - series[i - gap]) / gap);
  return Median(slopes);
}

}  // namespace

Trend FindTrend(std::span<const double> history) {
  const size_t count = history.size();
  if (count < 2 * kMinSegment) return {};
  std::vector<double> series = Logarithms({history.begin(), history.end()});
  const double penalty = 3 * std::log(count) * Noise(series);

  // cost[end] is that of the best split of the first `end` values; its last segment starts at
  // start[end].
  std::vector<double> cost(count + 1, std::numeric_limits<double>::infinity());
  std::vector<size_t> start(count + 1, 0);
  cost[0] = -penalty;
  for (size_t begin = 0; begin < count; ++begin) {
    DistanceFromMedian segment;
    for (size_t end = begin + 1; end <= count; ++end) {
      segment.Add(series[end - 1]);
      const double total = cost[begin] + penalty + segment.sum();
      if (end - begin >= kMinSegment && total < cost[end]) {
        cost[end] = total;
        start[end] = begin;
      }
    }
  }

  const double slope = Slope(series);
  for (size_t i = 0; i < count; ++i) series[i] -= slope * i;
  if (SumOfDistances(series) + penalty < cost[count]) return {.steps = {}, .slope = slope};

  Trend trend;
  for (size_t at = start[count]; at > 0; at = start[at]) trend.steps.push_back(at);
  std::ranges::reverse(trend.steps);
  return trend;
}

}  // namespace nightbench
