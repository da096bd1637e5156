#pragma once

#include "engine/graph/graph.h"
#include "engine/plan/planner.h"

namespace nightbench::engine {

enum class Backend {
  kEager,     // Operator by operator, with products on oneDNN, and with no pass and no arena.
  kCompiled,  // Folded, fused, packed and planned, on our kernels.
  kOneDnn,    // The same compiler, with oneDNN for every convolution and matmul.
};

struct CompileOptions {
  Backend backend = Backend::kCompiled;
  Precision precision = Precision::kFp32;
  // One compile serves every size. Otherwise the graph is specialised to the given sizes.
  bool dynamic = false;
  int threads = 1;
};

// A dynamic compile met a graph that works for only one size.
struct DynamicSpecialized : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct OperatorProfile {
  std::string name;
  std::string op;
  std::string implementation;
  Shape shape;  // Of the output of the first slice of the batch.
  double seconds = 0;
  double flops = 0;
};

// Whether this backend multiplies bf16 with the CPU's own instructions for it.
bool HasNativeBf16(Backend backend);

// A graph that is ready to run.
class Program {
 public:
  // Compiles, and plans for `sizes`. Move the graph in, so that unpacked weights can be freed.
  Program(Graph graph, const Sizes& sizes, const CompileOptions& options);

  // Inputs are row-major. A size that is new costs one plan, and no compile.
  NamedTensors Run(const NamedTensors& inputs);
  // The mean time of each operator over some calls, as a share of the time of a whole call.
  std::vector<OperatorProfile> Profile(const NamedTensors& inputs, int calls);

  // Seconds for each phase of the compile, in order.
  const std::vector<std::pair<std::string, double>>& phases() const { return phases_; }
  // Allocated, but not touched until the first run.
  int64_t workspace_bytes() const { return workspace_bytes_; }

 private:
  // One plan, and the slices of the batch that it runs on.
  struct Stage {
    Plan plan;
    int64_t first_sample;
    int64_t samples;
    int64_t slices;
  };

  struct Schedule {
    std::vector<Stage> stages;
    int64_t batch;
    std::vector<Type> outputs;
  };

  // For each stage and thread, the seconds of each step.
  using StepSeconds = std::vector<std::vector<std::vector<double>>>;

  const Schedule& ScheduleFor(const Sizes& sizes);
  int64_t SamplesInSlice(Sizes sizes) const;
  NamedTensors Run(const Schedule& schedule, const NamedTensors& inputs, StepSeconds* seconds);

  Graph graph_;
  PlanOptions plan_options_;
  // The symbol along which the batch is cut up among threads, if it may be.
  std::optional<std::string> sliced_symbol_;
  WeightCache weights_;
  std::map<Sizes, Schedule> schedules_;
  Storage workspace_;
  int64_t workspace_bytes_ = -1;
  std::vector<std::pair<std::string, double>> phases_;
};

}  // namespace nightbench::engine
