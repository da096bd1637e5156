#pragma once

#include "engine/graph/tensor.h"

// Pseudo-random tensors that depend only on a name, on every machine and in every release.
namespace nightbench::engine {

// Uniform, with this mean and standard deviation.
struct Distribution {
  float mean = 0;
  float deviation = 1;
};

Tensor SeededFloats(std::string_view name, const Shape& shape, Distribution distribution = {});

// Uniform in [0, limit).
Tensor SeededIndexes(std::string_view name, const Shape& shape, int64_t limit);

}  // namespace nightbench::engine
