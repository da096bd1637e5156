#pragma once

#include "engine/graph/graph.h"

namespace nightbench::engine {

// ONNX's default for every normalisation.
inline float EpsilonOf(const Node& node) { return node.Get<float>("epsilon", 1e-5F); }

// A norm that subtracts a mean reads float32, since that may dwarf its deviation.
constexpr Op NormOperator(std::string_view name, Type (*infer)(Inference&), View (*plan)(Planner&),
                          Array (*reference)(const Reference&)) {
  return {.name = name, .infer = infer, .plan = plan, .reference = reference, .bf16 = kWritesBf16};
}

// The inputs of BatchNormalization after the first, each with one value for each channel.
struct BatchStatistics {
  const float* scale;
  const float* shift;
  const float* mean;
  const float* variance;
};

// Writes the factor and the offset that a batch norm comes down to.
void ReduceBatchNorm(const Node& node, const BatchStatistics& statistics, int64_t channels,
                     float* factor, float* offset);

}  // namespace nightbench::engine
