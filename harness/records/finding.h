#pragma once

#include <string>
#include <vector>

#include "harness/records/bisection.h"
#include "harness/records/row.h"

namespace nightbench {

// In the order in which a report lists them.
enum class Kind {
  kHost,
  kFailure,
  kRegression,
  kCompileTime,
  kMemory,
  kDrift,
  kMissing,
  kFixed,
  kImprovement,
  kUnstable,
};

// A note belongs to its night alone. A superseded finding was explained by a later one.
enum class State { kOpen, kAccepted, kFixed, kSuperseded, kNote };

// One row's part in a finding.
struct Item {
  std::string key;
  std::string model;
  Metric metric = Metric::kLatency;
  Change change;      // Against the last good build, as last measured.
  std::string build;  // The build that it was last measured with.
  Status status = Status::kPass;
  bool fixed = false;
};

// Something that a person should look at.
struct Finding {
  std::string id;
  Kind kind = Kind::kRegression;
  State state = State::kOpen;
  bool is_new = true;  // In the night that reports it.
  std::string opened;  // Nights' ids.
  std::string closed;
  std::string summary;
  std::string reason;  // Why it was accepted.
  std::vector<Item> items;
  Explanation explanation;
  std::optional<Bisection> bisection;
};

// The kinds that say that a figure got worse than a good build's.
inline bool IsLoss(Kind kind) {
  return kind == Kind::kRegression || kind == Kind::kCompileTime || kind == Kind::kMemory ||
         kind == Kind::kDrift;
}

// Distinct, in the items' order.
std::vector<std::string> Models(const Finding& finding);

}  // namespace nightbench
