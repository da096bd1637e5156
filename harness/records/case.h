#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/placement/placement.h"

namespace nightbench {

inline const std::vector<std::string> kPrecisions = {"fp32", "amp"};
inline const std::vector<std::string> kShapes = {"static", "dynamic"};

using IntegerRange = std::array<int, 2>;  // The least and the most.

// An input of an ONNX model, so that every runtime feeds it alike.
struct Feed {
  std::string name;
  std::string type;
  std::vector<std::vector<long>> shapes;  // The timed one, then those for a dynamic check.
  std::optional<IntegerRange> range;
};

// What is measured. A size that is absent is left to the worker.
struct Case {
  std::string model;
  std::string backend = "compiled";
  std::string precision = "fp32";
  std::string shape = "static";
  int threads = 1;
  std::optional<int> batch;
  std::optional<int> seq;
  std::string weights;
  std::string inputs;
  // Of an ONNX model: what the user has set, and what planning has found in the file.
  std::map<std::string, int> dims{};
  std::map<std::string, IntegerRange> ranges{};
  std::string model_hash{};
  std::vector<Feed> feeds{};
};

// By its ending, in any letter case.
bool IsOnnxFile(const std::string& model);

// A case with all that it takes to measure it again.
struct Task {
  Case subject;
  std::string baseline;  // A backend's name, or empty.
  PlacementRequest placement;
  double timeout_s = 900;  // For one request to a worker.
  double budget_s = 900;   // For the row's comparisons, which then end as inconclusive.
  double pair_s = 1;       // Of timed calls in one pair; slow calls take what three rounds need.
};

// Names a case in the history and to people: "T5Small compiled fp32 static t1 b1 s128".
std::string Key(const Case& of);

// Whether two cases differ at most in threads, sizes, shape mode and files.
bool SameModelAndMode(const Case& a, const Case& b);

}  // namespace nightbench
