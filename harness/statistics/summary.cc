#include "harness/statistics/summary.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace nightbench {

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values.at((values.size() - 1) / 2), values.at(values.size() / 2));
}

double Mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / values.size();
}

double Deviation(std::span<const double> values) {
  if (values.size() < 2) return 0;
  const double mean = Mean(values);
  double squares = 0;
  for (double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / (values.size() - 1));
}

double RobustDeviation(std::vector<double> values) {
  constexpr double kDeviationsPerMad = 1.4826;
  const double centre = Median(values);
  for (double& value : values) value = std::abs(value - centre);
  return kDeviationsPerMad * Median(std::move(values));
}

double Quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.at(static_cast<size_t>(std::max(1.0, std::ceil(share * values.size()))) - 1);
}

double StepNoise(std::span<const double> series) {
  if (series.size() < 2) return 0;
  std::vector<double> steps;
  for (size_t i = 1; i < series.size(); ++i) steps.push_back(series[i] - series[i - 1]);
  return RobustDeviation(std::move(steps)) / std::numbers::sqrt2;
}

std::vector<double> Logarithms(std::vector<double> values) {
  for (double& value : values) value = std::log(value);
  return values;
}

}  // namespace nightbench
