#pragma once

namespace nightbench {

enum class Verdict { kNew, kSlower, kFaster, kUnchanged, kInconclusive, kNotComparable };

inline bool Moved(Verdict verdict) {
  return verdict == Verdict::kSlower || verdict == Verdict::kFaster;
}

// A change as ln(new/old), with the interval mean ± half_width. The width may be infinite.
struct Estimate {
  double mean = 0;
  double half_width = 0;
  int samples = 0;
};

// What counts as a change in one metric. The first three are fractions of the old value.
struct Bands {
  double change = 0;         // An interval wholly beyond ±change is slower or faster.
  double same = 0;           // An interval wholly within ±same is unchanged.
  double min_deviation = 0;  // A few samples can agree by luck; no deviation counts as less.
  int most_pairs = 40;       // In each stage.
};

struct Judgement {
  Verdict verdict = Verdict::kInconclusive;
  Estimate estimate;
};

}  // namespace nightbench
