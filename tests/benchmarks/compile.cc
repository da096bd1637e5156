// How compiling, and planning for a new size, grow with the graph.

#include <benchmark/benchmark.h>

#include "engine/ops/ops.h"
#include "engine/program/program.h"
#include "engine/verify/sketch.h"

namespace nightbench::engine {
namespace {

// Inverted residual blocks with squeeze-excite, which most of the passes have work in.
Sketch Blocks(int64_t count) {
  Sketch s(1);
  NodeId x = s.Input({1, 16, 14, 14});
  for (int64_t i = 0; i < count; ++i) {
    NodeId y = s.BatchNorm(s.Conv(x, 48));
    y = s.Apply(kMul, {y, s.Apply(kSigmoid, {y})});
    y = s.Conv(y, 48, {3, 3}, {{"group", int64_t{48}}, {"pads", Ints(4, 1)}});
    const NodeId gate = s.Apply(kSigmoid, {s.Conv(s.Apply(kGlobalAveragePool, {y}), 48)});
    x = s.Apply(kAdd, {x, s.Conv(s.Apply(kMul, {y, gate}), 16)});
  }
  s.Output(x);
  return s;
}

void Compile(benchmark::State& state) {
  const Sketch sketch = Blocks(state.range(0));
  for (auto _ : state) {
    const Program program(sketch.graph(), sketch.sizes(), {.dynamic = state.range(1) != 0});
    benchmark::DoNotOptimize(program.phases().size());
  }
  state.counters["nodes"] = sketch.graph().size();
}
BENCHMARK(Compile)
    ->ArgNames({"blocks", "dynamic"})
    ->ArgsProduct({{20, 200}, {0, 1}})
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace nightbench::engine
