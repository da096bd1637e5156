#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/placement/placement.h"
#include "harness/records/metric.h"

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
  // What keys call the model and the two files, where that is not their path.
  std::string name{};
  std::string weights_name{};
  std::string inputs_name{};
};

inline const std::string& NameOf(const Case& of) { return of.name.empty() ? of.model : of.name; }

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
  double resolution = kDefaultResolution;
  int calls = 0;  // The least number of timed calls.
};

// Names a case in the history and to people: "T5Small compiled fp32 static t1 b1 s128".
std::string Key(const Case& of);

// Whether two cases are fed inputs of the same shapes. Only then do their times compare.
bool SameInputShapes(const Case& a, const Case& b);

// Whether `now` is `before` under another key: named anew, or by its path in a project.
bool IsRenamed(const Case& before, const Case& now);

// Whether two cases differ at most in threads, sizes, shape mode and files.
bool SameModelAndMode(const Case& a, const Case& b);

}  // namespace nightbench
