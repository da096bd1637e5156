#pragma once

#include "engine/plan/planner.h"
#include "kernels/gemm/epilogue.h"
#include "kernels/gemm/pack.h"
#include "kernels/image/window.h"

// The step behind every convolution and matmul whose weights are packed for our Gemm.
namespace nightbench::engine {

// Packs weights that are, for each group, a matrix of `depth` by `columns`. Their layout has the
// axes of the depth first and the columns of all groups last.
Packing ProductPacking(const Node& node, const Layout& weights, int64_t groups,
                       Precision precision);

// For one of the node's matrices.
kernels::PackedLayout PackedLayoutOf(const Node& node, Precision precision, int64_t depth,
                                     int64_t columns);

// The residual is a matrix. It and the bias may be absent.
kernels::Epilogue EpilogueAt(const Frame& frame, const View& bias, const View& residual,
                             const kernels::Activation& activation);

// Such as "highway:AVX2:patches+gemm".
std::string ImplementationOf(const kernels::Microkernel& kernel, std::string_view before = "",
                             std::string_view after = "");

// Views are matrices with contiguous rows. The weights, bias, input scale and activations come
// from the node.
struct ProductOperands {
  View source;
  View residual;
  View output;
  // With a window, rows are pixels, and the product reads the patch around each.
  std::optional<kernels::Window> window{};
  int64_t samples = 1;
  int64_t groups = 1;
};

void EmitProduct(Planner& planner, const ProductOperands& operands);

}  // namespace nightbench::engine
