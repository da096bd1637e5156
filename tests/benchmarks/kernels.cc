// Kernels alone, on one thread, for tuning. Rates count the direct algorithm's operations.
#include <benchmark/benchmark.h>

#include <memory>
#include <random>

#include "kernels/attention/attention.h"
#include "kernels/prepared/method.h"
#include "kernels/prepared/scale.h"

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

void MatrixProduct(benchmark::State& state) {
  const int64_t rows = state.range(0);
  const int64_t columns = state.range(1);
  const int64_t depth = state.range(2);
  const bool strassen = state.range(3) != 0;
  const bool pairs = state.range(4) != 0;
  const Method method{pairs || strassen, pairs, strassen};
  // The engine pads such rows by a cache line too.
  const int64_t a_stride = depth + 16;
  const int64_t c_stride = columns + 16;
  const PackedLayout layout(depth, columns, false, method.prepares);
  Memory a(rows * a_stride);
  Memory b(layout.bytes() / 4);
  Memory c(rows * c_stride);
  Memory scratch(method.ScratchBytes() / 4);
  ScaleMatrix(layout, b.bytes());
  const Product product{{a.floats(), a_stride}, b.bytes(), {c.floats(), c_stride}, rows,
                        {0, columns},           depth};
  for (auto _ : state) method.Multiply(layout, product, scratch.bytes());
  ReportRate(state, 2.0 * rows * columns * depth);
}
BENCHMARK(MatrixProduct)
    ->ArgNames({"rows", "columns", "depth", "strassen", "pairs"})
    ->ArgsProduct(
        {{49, 196, 1024}, {128, 256, 512, 2048}, {64, 128, 256, 512, 2048}, {0, 1}, {0, 1}});

void Attention(benchmark::State& state) {
  const int64_t length = state.range(0);
  constexpr int64_t kDepth = 64;
  constexpr int64_t kWidth = 8 * kDepth;
  const AttentionShape shape{length, length, kDepth, kDepth};
  Memory operands(length * kWidth);
  Memory output(length * kWidth);
  Memory scratch(AttentionScratchBytes(shape) / 4);
  const float* data = operands.floats();
  const AttentionHead head{.queries = {data, kWidth},
                           .keys = {data + kDepth, 1, kWidth},
                           .values = {data + 2 * kDepth, kWidth, 1},
                           .output = {output.floats(), kWidth}};
  for (auto _ : state) Attend(shape, head, {0, length}, scratch.bytes());
  ReportRate(state, 4.0 * length * length * kDepth);
}
BENCHMARK(Attention)->Arg(128)->Arg(1024);

}  // namespace
}  // namespace nightbench::kernels
