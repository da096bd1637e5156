#include "kernels/base/peak.h"

#include <omp.h>

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/base/peak.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// Returns how many operations it did.
double MultiplyAddInRegisters(int64_t steps) {
  // Enough to hide the latency of x86's two FMA units, or of Arm's four.
  constexpr int kChains = HWY_ARCH_X86 ? 12 : 24;
  Floats sums[kChains];
#pragma GCC unroll 24
  for (int i = 0; i < kChains; ++i) sums[i] = Splat(static_cast<float>(i + steps));
  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 24
    for (Floats& sum : sums) sum = hn::MulAdd(sum, Splat(0.5F), Splat(1));
  }
  Floats total = Splat(0);
#pragma GCC unroll 24
  for (const Floats sum : sums) total = hn::Add(total, sum);
  hwy::PreventElision(hn::GetLane(total));
  return 2.0 * kLanes * kChains * steps;
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(MultiplyAddInRegisters);

double MeasurePeakGflops(int threads) {
  constexpr int64_t kSteps = 4'000'000;
  std::array<double, 11> rates{};
  for (double& rate : rates) {
    double operations = 0;
    const double start = omp_get_wtime();
#pragma omp parallel num_threads(threads) reduction(+ : operations)
    operations += HWY_DYNAMIC_DISPATCH(MultiplyAddInRegisters)(kSteps);
    rate = operations / (omp_get_wtime() - start) / 1e9;
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

}  // namespace nightbench::kernels
#endif
