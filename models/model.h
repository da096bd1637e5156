#pragma once

#include <functional>

#include "models/net.h"

namespace nightbench::models {

inline constexpr const char* kBatch = "batch";
inline constexpr const char* kSeq = "seq";

// A symbolic dimension other than the batch.
struct Extent {
  std::string symbol;
  int64_t nominal;
  // The fp64 check runs at this size: cheap, yet enough to test the model.
  int64_t small;
  // Allowed sizes differ from `small` by multiples of this.
  int64_t step = 1;
  // A case's `seq` sets it.
  bool is_sequence = false;
  int64_t least = 1;
  int64_t most = std::numeric_limits<int64_t>::max();
};

// Seeded whole numbers from `least` to `most`, inclusive.
struct Draw {
  engine::DType dtype;
  int64_t least;
  int64_t most;
};

struct InputSpec {
  std::string name;
  engine::Dims shape;
  // If positive, the input holds integers from 0 up to, but not including, this.
  int64_t index_limit = 0;
  // The input that stands in for it when a file of inputs leaves it out.
  std::string defaults_to{};
  // What it holds when it is seeded, if not all that it may hold.
  std::optional<Draw> draw{};
};

struct Model {
  std::string name;
  std::vector<std::string> aliases;
  std::string suite;
  int64_t batch;
  std::vector<Extent> extents;
  std::vector<InputSpec> inputs;
  std::function<void(Net&)> define;
  // Of an imported model, whose extents are unknown: up to two other sizes, the smaller first.
  std::optional<std::vector<engine::Sizes>> check_sizes{};
};

struct ModelGraph {
  engine::Graph graph;
  int64_t parameters = 0;
};

// Holds the inputs and nothing else.
engine::Graph GraphOfInputs(const Model& model);

ModelGraph BuildGraph(const Model& model, Weights& weights);

// Throws InvalidModel for a size that the model does not allow.
void RequireAllowed(const Model& model, const engine::Sizes& sizes);

// Billions of operations in the convolutions and matmuls, counted as PyTorch's FLOP counter does on
// a CPU: without the two products inside softmax attention, unless it is cut into chunks, which
// PyTorch has no fused kernel for.
double CountGflop(engine::Graph graph, const engine::Sizes& sizes);

// A model that takes one RGB image, named `input`, of any size.
Model ImageModel(std::string name, std::string suite, int64_t batch, int64_t side,
                 std::function<void(Net&)> define);

}  // namespace nightbench::models
