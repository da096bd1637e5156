#include "engine/ops/activation.h"

#include <cmath>

#include "engine/graph/inference.h"
#include "engine/ops/lowering/onednn.h"
#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "engine/reference/reference.h"

namespace nightbench::engine {
namespace {

using kernels::Activation;

// Gives the value of a scalar input, if it is a constant.
using ScalarAt = std::function<std::optional<float>(size_t slot)>;

std::optional<Activation> Describe(const Node& node, const ScalarAt& scalar_at) {
  if (node.type.dtype != DType::kFloat32) return std::nullopt;
  if (node.Is(kRelu)) return Activation{.low = 0};
  if (node.Is(kSigmoid)) return Activation{Activation::Function::kSigmoid};
  if (node.Is(kSwish)) return Activation{Activation::Function::kSwish};
  if (!node.Is(kClip)) return std::nullopt;
  const std::optional<float> low = node.has(1) ? scalar_at(1) : -kernels::kInfinity;
  const std::optional<float> high = node.has(2) ? scalar_at(2) : kernels::kInfinity;
  if (!low || !high || *low > *high) return std::nullopt;
  return Activation{.low = *low, .high = *high};
}

std::optional<Activation> Describe(const Planner& planner) {
  return Describe(planner.node(), [&](size_t slot) -> std::optional<float> {
    const float* value = planner.ConstantData(planner.Input(slot));
    return value ? std::optional(*value) : std::nullopt;
  });
}

Type InferUnary(Inference& inference) { return {DType::kFloat32, inference.Floats(0)}; }

Type InferSwish(Inference& inference) {
  inference.Require(inference.node().Get<float>("alpha", 1) == 1, "alpha must be 1");
  return InferUnary(inference);
}

Type InferClip(Inference& inference) {
  const Type& input = inference.Input(0);
  for (const size_t slot : {1, 2}) {
    if (!inference.node().has(slot)) continue;
    const Type& bound = inference.Input(slot);
    inference.Require(bound.dtype == input.dtype && Product(bound.shape) == 1,
                      "a bound must be one value of the input's type");
  }
  return {input.dtype, input.shape};
}

View PlanActivation(Planner& planner) {
  const Activation activation = Describe(planner).value();
  const View input = planner.Input(0);
  if (auto output = TryOneDnn(planner, {input}, {input.shape(), input.layout.strides},
                              [&](const kernels::onednn::Operand& tensor) {
                                return kernels::onednn::Eltwise(activation, tensor);
                              })) {
    return *output;
  }
  return MapElements(planner, input, "activation", [activation](const Frame&, auto... rows) {
    kernels::Activate(activation, rows...);
  });
}

// For integers, and for bounds that are known only at run time.
template <class T>
View PlanScalarClip(Planner& planner) {
  const View input = planner.DenseInput(0);
  const View low = planner.Input(1);
  const View high = planner.Input(2);
  View output = planner.Allocate(input.dtype, Layout::Dense(input.shape()));
  planner.Emit({"scalar", {input, low, high}, output, [=](const Frame& frame, Part part) {
                  const Range range = part.Of(input.layout.elements());
                  const T* lowest = frame.Data<T>(low);
                  const T* highest = frame.Data<T>(high);
                  std::transform(frame.Data<T>(input) + range.begin,
                                 frame.Data<T>(input) + range.end,
                                 frame.Data<T>(output) + range.begin, [&](T value) {
                                   if (lowest) value = std::max(value, *lowest);
                                   return highest ? std::min(value, *highest) : value;
                                 });
                }});
  return output;
}

View PlanClip(Planner& planner) {
  if (Describe(planner)) return PlanActivation(planner);
  return planner.dtype() == DType::kFloat32 ? PlanScalarClip<float>(planner)
                                            : PlanScalarClip<int64_t>(planner);
}

template <double (*kFunction)(double)>
Array InterpretUnary(const Reference& reference) {
  Array array = reference.Input(0);
  std::ranges::transform(array.values, array.values.begin(), kFunction);
  return array;
}

Array InterpretClip(const Reference& reference) {
  Array array = reference.Input(0);
  for (double& value : array.values) {
    if (reference.node().has(1)) value = std::max(value, reference.Input(1).values[0]);
    if (reference.node().has(2)) value = std::min(value, reference.Input(2).values[0]);
  }
  return array;
}

double Relu(double x) { return std::max(x, 0.0); }
double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double Swish(double x) { return x * Sigmoid(x); }

template <double (*kFunction)(double)>
constexpr Op ActivationOperator(std::string_view name, Type (*infer)(Inference&) = InferUnary) {
  return {.name = name,
          .infer = infer,
          .plan = PlanActivation,
          .reference = InterpretUnary<kFunction>,
          .pointwise = true};
}

}  // namespace

std::optional<Activation> ActivationOf(const Graph& graph, const Node& node) {
  return Describe(node, [&](size_t slot) -> std::optional<float> {
    const Node& bound = graph[node.input(slot)];
    return bound.Is(kConstant) ? std::optional(bound.constant.At<float>(0)) : std::nullopt;
  });
}

const Op kRelu = ActivationOperator<Relu>("Relu");
const Op kSigmoid = ActivationOperator<Sigmoid>("Sigmoid");
const Op kSwish = ActivationOperator<Swish>("Swish", InferSwish);
const Op kClip{.name = "Clip",
               .infer = InferClip,
               .plan = PlanClip,
               .reference = InterpretClip,
               .pointwise = true};

}  // namespace nightbench::engine
