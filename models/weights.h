#pragma once

#include <set>

#include "engine/graph/seeded.h"
#include "models/files/safetensors.h"

namespace nightbench::models {

// A tensor that a built-in model asks for.
struct WeightRequest {
  std::string name;
  engine::Shape shape;
  engine::Distribution seeded;
  // Other names that checkpoints store the same tensor under.
  std::vector<std::string> tied{};
};

// Where a built-in model's weights come from.
class Weights {
 public:
  virtual ~Weights() = default;
  virtual engine::Tensor Get(const WeightRequest& request) = 0;
  // Checkpoints may hold a tensor of this name that the model does not use.
  virtual void Ignore(const std::string&) {}
  // Called when the model has asked for everything.
  virtual void Finish() {}
};

class SeededWeights : public Weights {
 public:
  engine::Tensor Get(const WeightRequest& request) override;
};

// Shapes with no data, for a graph that is only counted.
class AbsentWeights : public Weights {
 public:
  engine::Tensor Get(const WeightRequest& request) override;
};

// A checkpoint must hold just what the model uses: anything more means another architecture.
class CheckpointWeights : public Weights {
 public:
  explicit CheckpointWeights(const std::filesystem::path& path);
  engine::Tensor Get(const WeightRequest& request) override;
  void Ignore(const std::string& name) override { unused_.erase(name); }
  void Finish() override;

 private:
  [[noreturn]] void Fail(const std::string& reason) const;

  SafetensorsFile file_;
  std::set<std::string> unused_;
};

}  // namespace nightbench::models
