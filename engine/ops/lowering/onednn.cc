#include "engine/ops/lowering/onednn.h"

#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"

namespace nightbench::engine {

namespace onednn = kernels::onednn;

onednn::Operand OperandOf(const View& view) {
  return {view.shape(), view.layout.strides, view.dtype == DType::kBf16};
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

std::optional<View> TryOneDnn(Planner& planner, const std::vector<View>& inputs,
                              const Layout& output, const PrimitiveFor& make) {
  const auto suits = [](const View& view) {
    return view.dtype == DType::kFloat32 && view.layout.rank() > 0 &&
           view.layout.IsDense(view.layout.order());
  };
  if (planner.options().onednn != OneDnnUse::kEverywhere || !std::ranges::all_of(inputs, suits)) {
    return std::nullopt;
  }
  const std::optional<onednn::Primitive> primitive = make({output.shape, output.strides});
  if (!primitive) return std::nullopt;
  View view = planner.Allocate(DType::kFloat32, output);
  EmitOneDnn(planner, *primitive, inputs, view);
  return view;
}

View InProductPrecision(Planner& planner, const View& dense) {
  if (planner.options().bf16 == Bf16::kOff) return dense;
  if (planner.options().bf16 == Bf16::kEmulated) {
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
    if (planner.options().bf16 == Bf16::kEmulated) weights = RoundedToBf16(planner, weights);
    View result = planner.AllocatePacked(weights.shape(), primitive.packed_bytes);
    EmitOneDnn(planner, primitive.pack, {weights}, result);
    return result;
  });
  EmitOneDnn(planner, primitive.compute, {source, packed, planner.DenseInput(kBias), residual},
             output);
}

}  // namespace nightbench::engine
