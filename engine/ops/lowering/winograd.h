#pragma once

#include "engine/ops/lowering/product.h"

// The step behind 3x3 convolutions that a pass has marked for Winograd's algorithm.
namespace nightbench::engine {

// For weights of [filters, channels, 3, 3]. Under AMP they are rounded first, but what the
// transform makes of them needs float32.
Packing WinogradPacking(const Node& node, const Layout& weights, int64_t side, int64_t groups,
                        bool bf16);

void EmitWinograd(Planner& planner, int64_t side, const ProductOperands& operands);

}  // namespace nightbench::engine
