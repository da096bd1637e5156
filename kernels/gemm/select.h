#pragma once

#include "kernels/gemm/microkernel.h"

// The one place that chooses among microkernels. It goes by shapes and the CPU, never by a timing.
namespace nightbench::kernels {

struct ProductShape {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  // Only weights that are known beforehand can be paired. They then come from memory in each call.
  bool has_constant_weights = false;
  // Whether a is copied before the product whatever the microkernel, as for an input scale.
  bool copies_left = false;
};

struct Selection {
  const Microkernel* microkernel;
  double cycles;  // An estimate.
};

Selection SelectMicrokernel(Precision precision, const ProductShape& shape);

// One group of a convolution with constant weights.
struct ConvolutionShape {
  int64_t samples = 1;
  int64_t height = 0;  // Of the output.
  int64_t width = 0;
  int64_t taps = 0;
  int64_t channels = 0;
  int64_t filters = 0;
  int64_t largest_winograd_side = 0;
};

struct ConvolutionChoice {
  const Microkernel* microkernel;
  int64_t winograd_side = 0;  // 0 for a product over patches.
};

// Under emulated bf16, Winograd's tiles may get a float32 microkernel, for operands that are
// rounded first.
ConvolutionChoice SelectConvolution(Precision precision, const ConvolutionShape& shape);

// While it lives, this entry is selected wherever it can serve, so that checks reach every entry.
class ScopedMicrokernel {
 public:
  explicit ScopedMicrokernel(const Microkernel* forced);
  ~ScopedMicrokernel();
  ScopedMicrokernel(const ScopedMicrokernel&) = delete;
  ScopedMicrokernel& operator=(const ScopedMicrokernel&) = delete;
};

// Whether products in this precision get the CPU's own instructions for it.
bool HasNativeMicrokernel(Precision precision);

}  // namespace nightbench::kernels
