#include "engine/ops/lowering/onednn.h"

#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "kernels/rows/elementwise.h"

namespace nightbench::engine {

namespace onednn = kernels::onednn;

namespace {

// Without bf16 instructions, oneDNN gets float32 that is rounded.
bool Emulates(const Planner& planner) {
  return planner.options().precision == Precision::kBf16 && !onednn::HasNativeBf16();
}

View RoundedToBf16(Planner& planner, const View& input) {
  return MapElements(planner, input, DType::kFloat32, "round_to_bf16", [](auto... rows) {
    kernels::ApplyAffine({.rounding = Precision::kBf16}, rows...);
  });
}

}  // namespace

onednn::Operand OperandOf(const View& view) {
  return {view.shape(), view.layout.strides, ElementOf(view.dtype)};
}

void EmitOneDnn(Planner& planner, const onednn::Primitive& primitive, std::vector<View> inputs,
                const View& output) {
  std::erase_if(inputs, [](const View& view) { return !view; });
  const auto run = [=](const Frame& frame, Part) {
    std::vector<const void*> addresses;
    addresses.reserve(inputs.size());
    for (const View& input : inputs) addresses.push_back(frame.Data<void>(input));
    primitive.Run(addresses, frame.Data<void>(output), frame.scratch);
  };
  planner.Emit({.implementation = "onednn:" + primitive.implementation(),
                .reads = inputs,
                .writes = output,
                .run = run,
                .scratch_bytes = primitive.scratch_bytes(),
                .starts_threads = true});
}

View InProductPrecision(Planner& planner, const View& dense) {
  if (planner.options().precision == Precision::kFp32) return dense;
  if (Emulates(planner)) {
    const View rounded = RoundedToBf16(planner, dense);
    return rounded.With({dense.shape(), dense.layout.strides});
  }
  View converted = planner.Allocate(DType::kBf16, {dense.shape(), dense.layout.strides});
  EmitOneDnn(planner, onednn::Reorder(OperandOf(dense), OperandOf(converted)), {dense}, converted);
  return converted;
}

onednn::Epilogue EpilogueOf(const Node& node) {
  return {node.has(kBias), node.has(kResidual), node.Get<kernels::Activation>(kActivation)};
}

onednn::Operand WeightsOperand(const Planner& planner) {
  const Layout weights = planner.Input(kWeights).layout;
  return {weights.shape, Layout::Dense(weights.shape, weights.order()).strides};
}

void EmitWeighted(Planner& planner, const onednn::WeightedPrimitive& primitive, const View& source,
                  const View& residual, const View& output) {
  const View packed = planner.ConvertInput(kWeights, primitive.layout, [&] {
    View weights = planner.Input(kWeights);
    weights = planner.Dense(weights, weights.layout.order());
    // Packing converts to bf16 by itself, where the primitive takes it.
    if (Emulates(planner)) weights = RoundedToBf16(planner, weights);
    View result = planner.AllocatePacked(weights.shape(), primitive.packed_bytes);
    EmitOneDnn(planner, primitive.pack, {weights}, result);
    return result;
  });
  EmitOneDnn(planner, primitive.compute, {source, packed, planner.DenseInput(kBias), residual},
             output);
}

}  // namespace nightbench::engine
