#pragma once

#include "engine/ops/lowering/product.h"

// The step behind 3x3 convolutions that a pass has marked for Winograd's algorithm.
namespace nightbench::engine {

// For weights of [filters, channels, 3, 3].
Packing WinogradPacking(const Node& node, const Layout& weights, int64_t side, int64_t groups,
                        Precision precision);

void EmitWinograd(Planner& planner, int64_t side, const ProductOperands& operands);

}  // namespace nightbench::engine
