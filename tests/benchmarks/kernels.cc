// Kernels alone, on one thread, for tuning. Rates count the direct algorithm's operations.
#include <benchmark/benchmark.h>

#include <memory>
#include <random>

#include "kernels/attention/attention.h"
#include "kernels/base/cpu.h"
#include "kernels/gemm/gemm.h"

namespace nightbench::kernels {
namespace {

class Memory {
 public:
  explicit Memory(int64_t floats) : lines_(CeilDiv(floats, 16) + kReadSlackBytes / sizeof(Line)) {
    std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): runs must repeat.
    for (int64_t i = 0; i < floats; ++i) this->floats()[i] = random() * 0x1p-31F - 0.5F;
  }

  float* floats() { return lines_.data()->values; }
  std::byte* bytes() { return reinterpret_cast<std::byte*>(lines_.data()); }

 private:
  struct alignas(64) Line {
    float values[16];
  };
  std::vector<Line> lines_;
};

void ReportRate(benchmark::State& state, double flops) {
  state.counters["FLOP"] = {flops, benchmark::Counter::kIsIterationInvariantRate};
}

void MatrixProduct(benchmark::State& state, const std::string& target, const std::string& name) {
  const ScopedTarget scope(target);
  const Microkernel& kernel = MicrokernelNamed(name);
  const int64_t rows = state.range(0);
  const int64_t columns = state.range(1);
  const int64_t depth = state.range(2);
  // The engine pads such rows by a cache line too.
  const int64_t a_stride = depth + kLineBytes / BytesOf(kernel.weights);
  const int64_t c_stride = columns + kLineBytes / BytesOf(kernel.weights);
  const Gemm gemm({kernel, depth, columns}, rows);
  Memory values(std::max(rows, columns) * depth);
  Memory a(rows * a_stride);
  Memory b(gemm.layout().bytes() / 4);
  Memory c(rows * c_stride);
  Memory scratch(gemm.scratch_bytes() / 4);
  const OutputRows left{{a.bytes(), kernel.weights}, a_stride};
  ApplyAffine({}, {values.floats(), depth}, left, rows, depth);
  PackMatrix(gemm.layout(), {values.floats(), columns, 1}, b.bytes());
  const Product product{
      left, b.bytes(), {{c.bytes(), kernel.weights}, c_stride}, rows, {0, columns}};
  for (auto _ : state) gemm.Multiply(product, scratch.bytes());
  ReportRate(state, 2.0 * rows * columns * depth);
}

// Every entry of the table that this CPU can run.
const bool kAreRegistered = [] {
  for (const std::string& target : AvailableTargets()) {
    const ScopedTarget scope(target);
    for (const Microkernel& kernel : Microkernels()) {
      if (!kernel.runs) continue;
      const std::string name(kernel.name);
      benchmark::RegisterBenchmark(("MatrixProduct/" + target).append("/").append(name),
                                   MatrixProduct, target, name)
          ->ArgNames({"rows", "columns", "depth"})
          ->ArgsProduct({{1, 49, 196, 1024}, {64, 256, 2048}, {64, 512, 2048}});
    }
  }
  return true;
}();

void AttentionOfOneHead(benchmark::State& state) {
  const int64_t length = state.range(0);
  const Precision precision = state.range(1) ? Precision::kBf16 : Precision::kFp32;
  const Element element = state.range(1) ? Element::kBf16 : Element::kFloat32;
  constexpr int64_t kDepth = 64;
  constexpr int64_t kWidth = 8 * kDepth + 32;
  const Attention attention({length, length, kDepth, kDepth, precision});
  Memory values(length * kWidth);
  Memory operands(length * kWidth);
  Memory scratch(attention.scratch_bytes() / 4);
  const OutputPointer data(operands.bytes(), element);
  ApplyAffine({}, {values.floats(), kWidth}, {data, kWidth}, length, kWidth);
  const AttentionHead head{.queries = {data, kWidth},
                           .keys = {data + kDepth, 1, kWidth},
                           .values = {data + 2 * kDepth, kWidth, 1},
                           .output = {data + 3 * kDepth, kWidth}};
  for (auto _ : state) attention.Attend(head, {0, length}, scratch.bytes());
  ReportRate(state, 4.0 * length * length * kDepth);
}
BENCHMARK(AttentionOfOneHead)->ArgNames({"length", "bf16"})->ArgsProduct({{128, 1024}, {0, 1}});

}  // namespace
}  // namespace nightbench::kernels
