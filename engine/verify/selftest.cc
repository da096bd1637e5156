#include "engine/verify/selftest.h"

#include "engine/verify/error.h"
#include "kernels/base/cpu.h"
#include "kernels/gemm/select.h"

namespace nightbench::engine {
namespace {

// A sum of n float32 terms is off by about sqrt(n) * 6e-8, and n stays under 2,000 here.
constexpr double kKernelLimit = 5e-6;
// A bf16 operand is off by up to 4e-3, and a trial rounds at most twice in a row.
constexpr double kAmpKernelLimit = 2e-2;

// Three threads cut the work unevenly, and 61 leave most shares empty, on any number of cores.
int ThreadsFor(uint64_t seed) { return seed == 10 ? 61 : seed % 7 % 3 == 1 ? 3 : 1; }

// Each entry of this precision takes its turn, and so does the selector's own choice.
const kernels::Microkernel* MicrokernelFor(uint64_t seed, Precision precision) {
  std::vector<const kernels::Microkernel*> turns;
  for (const kernels::Microkernel& kernel : kernels::Microkernels()) {
    if (kernel.precision == precision && kernel.runs) turns.push_back(&kernel);
  }
  turns.push_back(nullptr);
  return turns[seed % turns.size()];
}

}  // namespace

std::vector<TrialResult> RunTrial(const Trial& trial, uint64_t seeds) {
  std::vector<TrialResult> results;
  if (trial.is_large) seeds = kernels::CeilDiv(static_cast<int64_t>(seeds), 5);
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    Sketch sketch(seed);
    sketch.Output(trial.draw(sketch));
    const NamedArrays exact = Interpret(sketch.graph(), sketch.inputs());
    size_t index = 0;
    const auto run = [&](Backend backend, const std::string& target) {
      for (const Precision precision : {Precision::kFp32, Precision::kBf16}) {
        const bool amp = precision == Precision::kBf16;
        const kernels::ScopedMicrokernel scope(MicrokernelFor(seed, precision), seed % 5 % 3 * 2);
        const CompileOptions options{backend, precision, seed % 2 == 0, ThreadsFor(seed)};
        const double error = RelativeError(
            Program(sketch.graph(), sketch.sizes(), options).Run(sketch.inputs()), exact);
        if (seed == 0) {
          results.push_back({std::string(trial.name) + (amp ? " (amp)" : ""), target, 0,
                             amp ? kAmpKernelLimit : kKernelLimit, 0});
        }
        TrialResult& result = results[index++];
        if (error > result.error) result.worst_seed = seed;
        result.error = std::max(result.error, error);
      }
    };
    for (const std::string& target : kernels::AvailableTargets()) {
      const kernels::ScopedTarget scope(target);
      run(Backend::kCompiled, target);
    }
    run(Backend::kOneDnn, "onednn");
    run(Backend::kEager, "eager");
  }
  return results;
}

std::vector<TrialResult> RunSelfTest() {
  std::vector<TrialResult> results;
  for (const Trial& trial : Trials())
    std::ranges::move(RunTrial(trial, 6), std::back_inserter(results));
  return results;
}

}  // namespace nightbench::engine
