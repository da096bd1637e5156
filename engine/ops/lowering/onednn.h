#pragma once

#include "engine/plan/planner.h"
#include "kernels/onednn/primitives.h"

// Steps that run oneDNN primitives.
namespace nightbench::engine {

kernels::onednn::Operand OperandOf(const View& view);

// Runs the primitive on `inputs`, of which absent ones are left out.
void EmitOneDnn(Planner& planner, const kernels::onednn::Primitive& primitive,
                std::vector<View> inputs, const View& output);

// An operand of a product as the plan's precision wants it: as it is, rounded, or in bf16.
View InProductPrecision(Planner& planner, const View& dense);

kernels::onednn::Epilogue EpilogueOf(const Node& node);

// Emits a convolution or matmul, after the step that packs the node's weights for it.
void EmitWeighted(Planner& planner, const kernels::onednn::WeightedPrimitive& primitive,
                  const View& source, const View& residual, const View& output);

// The node's weights as EmitWeighted will hand them to the primitive.
kernels::onednn::Operand WeightsOperand(const Planner& planner);

}  // namespace nightbench::engine
