#pragma once

#include <span>
#include <vector>

namespace nightbench {

// Both need at least one value.
double Median(std::vector<double> values);
double Mean(std::span<const double> values);

// The sample standard deviation; 0 for fewer than two values.
double Deviation(std::span<const double> values);

// The deviation of Gaussian noise, from the median distance to the median, which outliers do not
// move.
double RobustDeviation(std::vector<double> values);

// The value that this share of them does not exceed. It needs at least one.
double Quantile(std::vector<double> values, double share);

// The deviation of a series' noise, from its first differences, so that a few real steps do not
// count as noise; 0 for fewer than two values.
double StepNoise(std::span<const double> series);

std::vector<double> Logarithms(std::vector<double> values);

}  // namespace nightbench
