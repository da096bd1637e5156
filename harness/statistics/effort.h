#pragma once

#include "harness/statistics/verdict.h"

namespace nightbench {

// How pairs of the usual length scatter, and what they cost.
struct PairNoise {
  double between_workers = 0;  // The variance of ln(new/old) that only fresh workers average out.
  double between_calls = 0;    // The variance that more rounds do too.
  double start_s = 0;          // For starting and warming up both workers.
  double rounds_s = 0;
};

struct Effort {
  int length = 1;  // Of each pair, as a multiple of the usual rounds.
  int pairs = 0;
  double seconds = 0;
  bool suffices = true;  // Within the bands' most pairs.
};

// The cheapest mix of rounds and fresh pairs that, 19 times in 20, narrows an interval at this
// error level to less than `margin`.
Effort CheapestEffort(const PairNoise& noise, const Bands& bands, double margin,
                      double error_level);

}  // namespace nightbench
