#pragma once

#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>
#include "harness/config/backends.h"
#include "harness/records/case.h"

namespace nightbench {

// A built-in model with its default sizes.
struct ModelInfo {
  std::string name;
  std::vector<std::string> aliases;
  std::string suite;
  int batch = 1;
  std::optional<int> seq;
  long parameters = 0;
  double gflop = 0;  // For one sample.
};

// Asks the build's native worker, or the installed one if the build is too broken to answer: its
// rows must still be planned, so that they can fail.
std::vector<ModelInfo> ListModels(const BuildSpec& build);

// What the native worker finds in an ONNX file.
struct OnnxInfo {
  Case subject;  // With its sizes, hash and feeds.
  double gflop = 0;
  std::string unsupported;  // Why the native backends cannot run it, if they cannot.
  std::string too_large;    // Why it was not read, if it does not fit in memory.
};

// Asks the build's native worker, and the installed one if that finds fault. Throws UsageError for
// a file that cannot be read, or that the case does not fit.
OnnxInfo DescribeOnnx(const BuildSpec& build, const Case& subject);

// The replies behind those two. A reply that breaks the protocol is a json::exception.
std::vector<ModelInfo> ReadModelsReply(const nlohmann::json& reply);
OnnxInfo ReadDescribeReply(const nlohmann::json& reply, const Case& subject);

// By name or alias. Throws UsageError with the nearest name.
const ModelInfo& FindModel(const std::vector<ModelInfo>& models, const std::string& name);

// The names of the models in a suite, or that a pattern with `*`, `?` or `[...]` matches, or else
// of the one with this name. Throws UsageError if there is none.
std::vector<std::string> SelectModels(const std::vector<ModelInfo>& models,
                                      const std::string& selector);

}  // namespace nightbench
