// Elementwise operators that models use on masks, positions and sizes. They run as plain loops.
#include <cmath>

#include "engine/ops/lowering/pointwise.h"
#include "engine/ops/ops.h"
#include "engine/ops/wrapping.h"
#include "engine/reference/reference.h"

namespace nightbench::engine {
namespace {

constexpr Op Pointwise(std::string_view name, Type (*infer)(Inference&), View (*plan)(Planner&),
                       Array (*reference)(const Reference&)) {
  return {.name = name, .infer = infer, .plan = plan, .reference = reference, .pointwise = true};
}

bool HoldsFloats(const Planner& planner, size_t slot) {
  return planner.Input(slot).dtype == DType::kFloat32;
}

// `Formula` is a lambda for floats and doubles alike.
template <class Formula>
constexpr Op FloatFunction(std::string_view name, Formula) {
  return Pointwise(
      name, [](Inference& inference) { return Type{DType::kFloat32, inference.Floats(0)}; },
      [](Planner& planner) { return PlanScalars<float, float>(planner, Formula()); },
      [](const Reference& reference) { return InterpretEach(reference, Formula()); });
}

// The same for integers too. `OnSize` is the formula for a size.
template <class Formula, class OnSize>
constexpr Op NumberFunction(std::string_view name, Formula, OnSize) {
  return Pointwise(
      name,
      [](Inference& inference) {
        return InferPointwise(inference, inference.Input(0).dtype,
                              [](const Dims& in) { return OnSize()(in[0]); });
      },
      [](Planner& planner) {
        return HoldsFloats(planner, 0) ? PlanScalars<float, float>(planner, Formula())
                                       : PlanScalars<int64_t, int64_t>(planner, Formula());
      },
      [](const Reference& reference) { return InterpretEach(reference, Formula()); });
}

template <class Test, class OnSizes>
constexpr Op Predicate(std::string_view name, Test, OnSizes) {
  return Pointwise(
      name,
      [](Inference& inference) {
        SharedType(inference);
        return InferPointwise(inference, DType::kInt64,
                              [](const Dims& in) { return OnSizes()(in[0], in[1]); });
      },
      [](Planner& planner) {
        return HoldsFloats(planner, 0) ? PlanScalars<int64_t, float, float>(planner, Test())
                                       : PlanScalars<int64_t, int64_t, int64_t>(planner, Test());
      },
      [](const Reference& reference) { return InterpretPair(reference, Test()); });
}

Type InferWhere(Inference& inference) {
  inference.Require(inference.Input(0).dtype == DType::kInt64, "the condition must be boolean");
  return InferPointwise(inference, SharedType(inference, 1),
                        [](const Dims& in) { return in[0] * in[1] + (1 - in[0]) * in[2]; });
}

View PlanWhere(Planner& planner) {
  const auto choose = [](int64_t condition, auto a, auto b) {
    return std::array{b, a}[condition != 0];  // A branch here would be mispredicted.
  };
  return HoldsFloats(planner, 1) ? PlanScalars<float, int64_t, float, float>(planner, choose)
                                 : PlanScalars<int64_t, int64_t, int64_t, int64_t>(planner, choose);
}

Array InterpretWhere(const Reference& reference) {
  return reference.Tabulate([&](const Index& at) {
    return reference.Input(reference.Input(0).At(at) != 0 ? 1 : 2).At(at);
  });
}

int64_t TargetOf(const Node& cast) { return cast.Get<int64_t>("to"); }

Type InferCast(Inference& inference) {
  const int64_t to = TargetOf(inference.node());
  if (to == kToFloat) return {DType::kFloat32, inference.Input(0).shape};
  inference.Require(to == kToInt64 || to == kToInt32 || to == kToBool, "the type is unsupported");
  return InferPointwise(inference, DType::kInt64, [to](const Dims& in) -> Dim {
    if (to == kToBool) return 1 - IsEqual(in[0], 0);
    return to == kToInt32 && in[0].is_constant() ? static_cast<int32_t>(in[0].value()) : in[0];
  });
}

// ONNX leaves the result open for a float that no integer can hold; C++ must not convert one.
template <class From>
View PlanCastFrom(Planner& planner) {
  const int64_t to = TargetOf(planner.node());
  if (to == (std::is_same_v<From, float> ? kToFloat : kToInt64)) return planner.Input(0);
  if (to == kToFloat) return PlanScalars<float, From>(planner, std::identity());
  return PlanScalars<int64_t, From>(planner, [to](From x) -> int64_t {
    if (to == kToBool) return x != 0;
    const int64_t whole =
        std::is_integral_v<From> || std::fabs(x) < 0x1p63 ? static_cast<int64_t>(x) : 0;
    return to == kToInt32 ? static_cast<int32_t>(whole) : whole;
  });
}

View PlanCast(Planner& planner) {
  return HoldsFloats(planner, 0) ? PlanCastFrom<float>(planner) : PlanCastFrom<int64_t>(planner);
}

Array InterpretCast(const Reference& reference) {
  return InterpretEach(reference, [to = TargetOf(reference.node())](double x) -> double {
    if (to == kToBool) return x != 0;
    if (to == kToInt32) return std::remainder(std::trunc(x), 0x1p32);
    return to == kToFloat ? x : std::trunc(x);
  });
}

constexpr auto kNegated = []<class T>(T x) { return std::is_integral_v<T> ? kMinus(T{0}, x) : -x; };
constexpr auto kIsNotANumber = [](auto x) { return std::isnan(x); };

}  // namespace

const Op kReciprocal = FloatFunction("Reciprocal", [](auto x) { return 1 / x; });
// Relative positions round a logarithm down to a bucket, so its last bit matters.
const Op kLog = FloatFunction("Log", [](auto x) { return std::log(x); });
const Op kSin = FloatFunction("Sin", [](auto x) { return std::sin(x); });
const Op kCos = FloatFunction("Cos", [](auto x) { return std::cos(x); });
const Op kFloor = FloatFunction("Floor", [](auto x) { return std::floor(x); });
const Op kCeil = FloatFunction("Ceil", [](auto x) { return std::ceil(x); });
const Op kRound = FloatFunction("Round", [](auto x) { return std::nearbyint(x); });
const Op kSoftplus = FloatFunction(
    "Softplus", [](auto x) { return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x))); });

const Op kAbs = NumberFunction(
    "Abs", [](auto x) { return std::signbit(x) ? kNegated(x) : x; },
    [](const Dim& x) { return Max(x, 0 - x); });
const Op kNeg = NumberFunction("Neg", kNegated, [](const Dim& x) { return 0 - x; });
const Op kSign = NumberFunction(
    "Sign", [](auto x) -> decltype(x) { return std::isnan(x) ? x : (x > 0) - (x < 0); },
    [](const Dim& x) { return IsLess(0, x) - IsLess(x, 0); });
const Op kNot = NumberFunction("Not", std::logical_not(), [](const Dim& x) { return 1 - x; });

const Op kEqual =
    Predicate("Equal", std::equal_to(), [](const Dim& a, const Dim& b) { return IsEqual(a, b); });
const Op kLess =
    Predicate("Less", std::less(), [](const Dim& a, const Dim& b) { return IsLess(a, b); });
const Op kGreater =
    Predicate("Greater", std::greater(), [](const Dim& a, const Dim& b) { return IsLess(b, a); });
const Op kLessOrEqual = Predicate("LessOrEqual", std::less_equal(),
                                  [](const Dim& a, const Dim& b) { return 1 - IsLess(b, a); });
const Op kGreaterOrEqual = Predicate("GreaterOrEqual", std::greater_equal(),
                                     [](const Dim& a, const Dim& b) { return 1 - IsLess(a, b); });
const Op kAnd = Predicate("And", std::logical_and(), std::multiplies());
const Op kOr =
    Predicate("Or", std::logical_or(), [](const Dim& a, const Dim& b) { return Max(a, b); });
const Op kXor = Predicate("Xor", std::not_equal_to(),
                          [](const Dim& a, const Dim& b) { return 1 - IsEqual(a, b); });

const Op kIsNaN = Pointwise(
    "IsNaN", [](Inference& inference) { return Type{DType::kInt64, inference.Floats(0)}; },
    [](Planner& planner) { return PlanScalars<int64_t, float>(planner, kIsNotANumber); },
    [](const Reference& reference) { return InterpretEach(reference, kIsNotANumber); });
const Op kWhere = Pointwise("Where", InferWhere, PlanWhere, InterpretWhere);
const Op kCast = Pointwise("Cast", InferCast, PlanCast, InterpretCast);

}  // namespace nightbench::engine
