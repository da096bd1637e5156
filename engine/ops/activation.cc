#include "engine/ops/activation.h"

#include <cmath>
#include <numbers>

#include "engine/graph/inference.h"
#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "engine/reference/reference.h"
#include "kernels/rows/elementwise.h"

namespace nightbench::engine {
namespace {

using kernels::Activation;
using Function = Activation::Function;

float AlphaOf(const Node& node) {
  return node.Get<float>("alpha", node.Is(kLeakyRelu) ? 0.01F : 0.2F);
}
float BetaOf(const Node& node) { return node.Get<float>("beta", 0.5F); }
bool UsesTanh(const Node& gelu) { return gelu.Get<std::string>("approximate") == "tanh"; }

// Gives the value of a scalar input, if it is a constant.
using ScalarAt = std::function<std::optional<float>(size_t slot)>;

std::optional<Activation> Describe(const Node& node, const ScalarAt& scalar_at) {
  if (node.type.dtype != DType::kFloat32) return std::nullopt;
  if (node.Is(kRelu)) return Activation{.low = 0};
  if (node.Is(kSigmoid)) return Activation{Function::kSigmoid};
  if (node.Is(kSwish)) return Activation{Function::kSwish};
  if (node.Is(kTanh)) return Activation{Function::kTanh};
  if (node.Is(kHardSwish)) return Activation{Function::kHardSwish};
  if (node.Is(kExp)) return Activation{Function::kExp};
  if (node.Is(kSqrt)) return Activation{Function::kSqrt};
  if (node.Is(kFastLog)) return Activation{Function::kLog};
  if (node.Is(kGelu)) return Activation{UsesTanh(node) ? Function::kGeluTanh : Function::kGelu};
  if (node.Is(kLeakyRelu) || node.Is(kHardSigmoid)) {
    return Activation{
        .function = node.Is(kLeakyRelu) ? Function::kLeakyRelu : Function::kHardSigmoid,
        .alpha = AlphaOf(node),
        .beta = BetaOf(node)};
  }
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

Type InferGelu(Inference& inference) {
  const Node& node = inference.node();
  inference.Require(UsesTanh(node) || node.Get<std::string>("approximate", "none") == "none",
                    "approximate must be none or tanh");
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
  if (input.dtype == DType::kFloat32) return {input.dtype, input.shape};
  Type type = input;
  for (const size_t slot : {1, 2}) {
    if (!inference.node().has(slot) || !type.contents) continue;
    const std::optional<Dims>& bound = inference.Input(slot).contents;
    if (!bound) return {input.dtype, input.shape};
    for (Dim& size : *type.contents)
      size = slot == 1 ? Max(size, bound->at(0)) : Min(size, bound->at(0));
  }
  return type;
}

View PlanFunction(Planner& planner, const Activation& activation) {
  return MapElements(planner, planner.Input(0), planner.dtype(), "activation",
                     [activation](kernels::InputRows in, auto... out) {
                       activation.function == Function::kNone
                           ? kernels::ApplyAffine({.low = activation.low, .high = activation.high},
                                                  in, out...)
                           : kernels::Activate(activation, AsFloats(in), out...);
                     });
}

View PlanActivation(Planner& planner) { return PlanFunction(planner, Describe(planner).value()); }

// oneDNN has no erf, so this is never fused.
View PlanErf(Planner& planner) { return PlanFunction(planner, {Function::kErf}); }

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

using Formula = double (*)(const Node&, double);

template <Formula kFormula>
Array InterpretUnary(const Reference& reference) {
  return InterpretEach(reference, [&](double x) { return kFormula(reference.node(), x); });
}

Array InterpretClip(const Reference& reference) {
  Array array = reference.Input(0);
  for (double& value : array.values) {
    if (reference.node().has(1)) value = std::max(value, reference.Input(1).values[0]);
    if (reference.node().has(2)) value = std::min(value, reference.Input(2).values[0]);
  }
  return array;
}

double Relu(const Node&, double x) { return std::max(x, 0.0); }
double Sigmoid(const Node&, double x) { return 1 / (1 + std::exp(-x)); }
double Swish(const Node& node, double x) { return x * Sigmoid(node, x); }
double Tanh(const Node&, double x) { return std::tanh(x); }
double LeakyRelu(const Node& node, double x) { return x < 0 ? AlphaOf(node) * x : x; }
double HardSwish(const Node&, double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }
double Erf(const Node&, double x) { return std::erf(x); }
double Exp(const Node&, double x) { return std::exp(x); }
double Sqrt(const Node&, double x) { return std::sqrt(x); }
double Log(const Node&, double x) { return std::log(x); }

double HardSigmoid(const Node& node, double x) {
  return std::clamp(AlphaOf(node) * x + BetaOf(node), 0.0, 1.0);
}

double Gelu(const Node& node, double x) {
  const double cubic = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return x / 2 * (1 + (UsesTanh(node) ? std::tanh(cubic) : std::erf(x / std::numbers::sqrt2)));
}

template <Formula kFormula>
constexpr Op ActivationOperator(std::string_view name, Type (*infer)(Inference&) = InferUnary) {
  return {.name = name,
          .infer = infer,
          .plan = PlanActivation,
          .reference = InterpretUnary<kFormula>,
          .bf16 = kFormula == Relu ? Bf16Support{kMovesBf16.input, true} : kWritesBf16,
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
const Op kTanh = ActivationOperator<Tanh>("Tanh");
const Op kLeakyRelu = ActivationOperator<LeakyRelu>("LeakyRelu");
const Op kHardSigmoid = ActivationOperator<HardSigmoid>("HardSigmoid");
const Op kHardSwish = ActivationOperator<HardSwish>("HardSwish");
const Op kExp = ActivationOperator<Exp>("Exp");
const Op kSqrt = ActivationOperator<Sqrt>("Sqrt");
const Op kFastLog = ActivationOperator<Log>("FastLog");
const Op kGelu = ActivationOperator<Gelu>("Gelu", InferGelu);
const Op kErf{.name = "Erf",
              .infer = InferUnary,
              .plan = PlanErf,
              .reference = InterpretUnary<Erf>,
              .pointwise = true};
const Op kClip{.name = "Clip",
               .infer = InferClip,
               .plan = PlanClip,
               .reference = InterpretClip,
               .pointwise = true};

}  // namespace nightbench::engine
