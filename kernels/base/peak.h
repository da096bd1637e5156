#pragma once

namespace nightbench::kernels {

// The GFLOP/s of multiply-adds that never leave the registers, on this many threads at once. No
// direct algorithm can be faster. Takes about a tenth of a second.
double MeasurePeakGflops(int threads);

}  // namespace nightbench::kernels
