#include "harness/host/probes.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "harness/placement/binding.h"

#if defined(__x86_64__)
#define NIGHTBENCH_ALSO_WITH_FMA __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define NIGHTBENCH_ALSO_WITH_FMA
#endif

namespace nightbench {
namespace {

constexpr int kRepeats = 9;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kLines = size_t{1} << 20;

struct alignas(64) Line {
  size_t next;
};

struct alignas(kHugePage) Memory {
  std::array<Line, kLines> lines;
};

// Makes the optimiser compute a value that nothing reads.
template <typename Value>
void Keep(const Value& value) {
  asm volatile("" : : "m"(value) : "memory");
}

template <typename Work>
double MedianNanoseconds(size_t steps, Work work) {
  std::array<double, kRepeats> times;
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    work(steps);
    const auto end = std::chrono::steady_clock::now();
    time = std::chrono::duration<double, std::nano>(end - start).count() / steps;
  }
  std::ranges::sort(times);
  return times[kRepeats / 2];
}

NIGHTBENCH_ALSO_WITH_FMA void MultiplyAdd(size_t steps) {
  using Vector = float __attribute__((vector_size(32)));
  constexpr int kChains = 12;  // Enough to hide the latency of two FMA units.
  Vector sums[kChains];
#pragma GCC unroll kChains
  for (int i = 0; i < kChains; ++i) sums[i] = Vector{} + static_cast<float>(i + 1);
  for (size_t step = 0; step < steps; ++step) {
#pragma GCC unroll kChains
    for (Vector& sum : sums) sum = sum * 0.999f + 0.5f;
  }
  Vector total = {};
#pragma GCC unroll kChains
  for (const Vector& sum : sums) total += sum;
  Keep(total);
}

void ProbeMemory(std::map<std::string, double>& results) {
  const auto memory = std::make_unique_for_overwrite<Memory>();
  madvise(memory.get(), sizeof(Memory), MADV_HUGEPAGE);
  // This congruential generator has full period, so the chase visits every line.
  for (size_t i = 0; i < kLines; ++i) memory->lines[i].next = (i * 1664525 + 1013904223) % kLines;

  results["stream_ns"] = MedianNanoseconds(kLines, [&](size_t) {
    size_t sum = 0;
    for (const Line& line : memory->lines) sum += line.next;
    Keep(sum);
  });
  size_t at = 0;
  results["chase_ns"] = MedianNanoseconds(100'000, [&](size_t steps) {
    while (steps-- > 0) at = memory->lines[at].next;
    Keep(at);
  });
}

double ProbeBarrier(const std::vector<int>& cpus) {
  std::atomic<size_t> arrivals = 0;
  const auto take_part = [&](int cpu) {
    BindToCpus({cpu});
    size_t expected = 0;
    return MedianNanoseconds(2000, [&](size_t steps) {
      while (steps-- > 0) {
        expected += cpus.size();
        ++arrivals;
        // Yielding at last lets the barrier end even if two threads share a CPU.
        for (int spins = 0; arrivals < expected; ++spins) {
          if (spins > 100'000) std::this_thread::yield();
        }
      }
    });
  };
  std::vector<std::future<double>> threads;
  threads.reserve(cpus.size());
  for (const int cpu : cpus) threads.push_back(std::async(std::launch::async, take_part, cpu));
  return threads.front().get();
}

}  // namespace

std::map<std::string, double> RunProbes(const Placement& placement) {
  std::map<std::string, double> results;
  // On a thread of its own, so that ours keeps its affinity and memory policy.
  std::async(std::launch::async, [&] {
    BindToCpus({placement.thread_order.at(0)});
    if (!placement.nodes.empty()) BindMemory(placement.nodes);
    results["fma_ns"] = MedianNanoseconds(2'000'000, MultiplyAdd);
    ProbeMemory(results);
  }).get();
  if (placement.cpus.size() > 1) results["barrier_ns"] = ProbeBarrier(placement.cpus);
  return results;
}

}  // namespace nightbench
