#pragma once

#include "kernels/gemm/microkernel.h"
#include "kernels/image/window.h"

// The one place that chooses among microkernels. It goes by shapes and the CPU, never by a timing.
namespace nightbench::kernels {

struct ProductShape {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  // Weights that are known beforehand come from memory in each call.
  bool has_constant_weights = false;
  // Whether a is copied before the product whatever the microkernel, as for an input scale.
  bool copies_left = false;
  // Pairing needs constant weights, and multiplies even the zeros that could be skipped.
  bool may_pair = has_constant_weights;
};

struct Selection {
  const Microkernel* microkernel;
  double cycles;  // An estimate.
};

Selection SelectMicrokernel(Precision precision, const ProductShape& shape);

// One group of a convolution with constant weights.
struct ConvolutionShape {
  Window window;
  int64_t samples = 1;
  int64_t channels = 0;
  int64_t filters = 0;
  int64_t largest_winograd_side = 0;
};

struct ConvolutionChoice {
  const Microkernel* microkernel;
  // With neither, patches are gathered for the product.
  int64_t winograd_side = 0;
  bool is_direct = false;
};

// Under emulated bf16, Winograd's tiles may get a float32 microkernel, for operands that are
// rounded first.
ConvolutionChoice SelectConvolution(Precision precision, const ConvolutionShape& shape);

// While it lives, this entry is selected wherever it can serve, so that checks reach every entry.
// So are Winograd's tiles of this side.
class ScopedMicrokernel {
 public:
  explicit ScopedMicrokernel(const Microkernel* forced, int64_t winograd_side = 0);
  ~ScopedMicrokernel();
  ScopedMicrokernel(const ScopedMicrokernel&) = delete;
  ScopedMicrokernel& operator=(const ScopedMicrokernel&) = delete;
};

// Whether products in this precision get the CPU's own instructions for it.
bool HasNativeMicrokernel(Precision precision);

}  // namespace nightbench::kernels
