#include <fmt/format.h>

#include <chrono>

#include "engine/passes/passes.h"
#include "engine/plan/execute.h"
#include "engine/program/program.h"
#include "engine/program/slicing.h"
#include "kernels/gemm/select.h"
#include "kernels/onednn/primitives.h"

namespace nightbench::engine {
namespace {

PlanOptions PlanOptionsFor(const CompileOptions& options) {
  return {.threads = options.threads,
          .uses_onednn = options.backend != Backend::kCompiled,
          .precision = options.precision,
          .optimize = options.backend != Backend::kEager};
}

}  // namespace

bool HasNativeBf16(Backend backend) {
  return backend == Backend::kCompiled ? kernels::HasNativeMicrokernel(Precision::kBf16)
                                       : kernels::onednn::HasNativeBf16();
}

Program::Program(Graph graph, const Sizes& sizes, const CompileOptions& options)
    : graph_(std::move(graph)), plan_options_(PlanOptionsFor(options)) {
  const auto phase = [&](const char* name, const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    phases_.emplace_back(
        name, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  };
  const bool own_kernels = !plan_options_.uses_onednn;
  const auto run = [&](std::span<const ListedPass> passes) {
    for (const ListedPass& pass : passes) {
      if (own_kernels || !pass.needs_own_kernels) pass.run(graph_);
    }
  };

  if (const int started = TeamSize(options.threads); started != options.threads) {
    throw std::runtime_error(
        fmt::format("OpenMP started {} threads where {} were asked for", started, options.threads));
  }
  if (options.dynamic && graph_.specialization())
    throw DynamicSpecialized(*graph_.specialization());
  phase("shapes", [&] {
    graph_.Prune();
    // Even a static graph keeps its batch symbolic where that lets threads take whole samples.
    Sizes others = sizes;
    others.erase(BatchSymbol(graph_).value_or(""));
    if (!options.dynamic) graph_.Specialize(others);
    if (graph_.specialization()) graph_.Specialize(sizes);
    if (plan_options_.optimize) run(kSimplifications);
    if (plan_options_.optimize && SamplesAreIndependent(graph_)) {
      sliced_symbol_ = BatchSymbol(graph_);
    } else if (!options.dynamic) {
      graph_.Specialize(sizes);
    }
  });
  if (plan_options_.optimize) {
    phase("fold", [&] { run(kFolds); });
    phase("fuse", [&] { run(kFusions); });
  }
  if (own_kernels) {
    phase("pack", [&] {
      Sizes slice = sizes;
      if (sliced_symbol_)
        slice[*sliced_symbol_] = std::min(sizes.at(*sliced_symbol_), SamplesInSlice(sizes));
      ChooseKernels(graph_, slice, options.precision);
      if (options.precision == Precision::kBf16) StoreAsBf16(graph_);
      PackWeights(graph_, options.precision);
    });
  }
  phase("plan", [&] {
    Sizes symbolic = sizes;
    std::erase_if(symbolic, [&](const auto& size) {
      return !options.dynamic && size.first != sliced_symbol_;
    });
    ScheduleFor(symbolic);
  });
}

}  // namespace nightbench::engine
