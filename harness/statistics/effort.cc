#include "harness/statistics/effort.h"

#include <cmath>

#include "harness/statistics/sequential.h"

namespace nightbench {

Effort CheapestEffort(const PairNoise& noise, const Bands& bands, double margin,
                      double error_level) {
  constexpr int kLongest = 16;
  constexpr double kNineteenInTwenty = 1.645;  // Standard errors.
  // The noise is only an estimate, so a small saving is no reason for longer pairs.
  constexpr double kWorthwhile = 0.9;
  const int hopeless = 8 * bands.most_pairs;
  Effort best;
  for (int length = 1; length <= kLongest; length *= 2) {
    const double deviation = std::sqrt(noise.between_workers + noise.between_calls / length);
    const auto reach = [&](int pairs) {
      return deviation * (HalfWidth(pairs, error_level) + kNineteenInTwenty / std::sqrt(pairs));
    };
    int pairs = kScreenPairs;
    while (pairs < hopeless && !(reach(pairs) <= margin)) pairs += 1 + pairs / 16;
    const Effort effort = {length, pairs, pairs * (noise.start_s + length * noise.rounds_s),
                           pairs <= bands.most_pairs};
    const bool is_cheaper = effort.seconds < kWorthwhile * best.seconds;
    if (length == 1 || (effort.suffices == best.suffices ? is_cheaper : effort.suffices))
      best = effort;
    if (pairs == kScreenPairs) break;
  }
  return best;
}

}  // namespace nightbench
