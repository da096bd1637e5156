#include <cmath>

#include "engine/graph/inference.h"
#include "engine/ops/lowering/pointwise.h"
#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "engine/ops/wrapping.h"
#include "engine/reference/reference.h"
#include "kernels/rows/elementwise.h"

namespace nightbench::engine {
namespace {

using kernels::BinaryOp;

template <BinaryOp kOp, class T>
T Apply(const T& a, const T& b) {
  if constexpr (kOp == BinaryOp::kAdd) return a + b;
  if constexpr (kOp == BinaryOp::kSub) return a - b;
  if constexpr (kOp == BinaryOp::kMul) return a * b;
  if constexpr (kOp == BinaryOp::kDiv) return a / b;
}

// Wraps on overflow, and divides towards zero.
template <BinaryOp kOp>
int64_t ApplyToIntegers(int64_t a, int64_t b) {
  if (kOp != BinaryOp::kDiv) return static_cast<int64_t>(Apply<kOp, uint64_t>(a, b));
  if (b == 0) throw InvalidModel("an integer is divided by zero");
  return b == -1 ? static_cast<int64_t>(-static_cast<uint64_t>(a)) : a / b;
}

template <BinaryOp kOp>
Type InferBinary(Inference& inference) {
  return InferPointwise(inference, SharedType(inference), [](const Dims& in) {
    return in[0].is_constant() && in[1].is_constant()
               ? ApplyToIntegers<kOp>(in[0].value(), in[1].value())
               : Apply<kOp>(in[0], in[1]);
  });
}

View PlanOnFloats(Planner& planner, BinaryOp op, const View& a, const View& b) {
  return PlanPointwise(planner, {a, b}, HighwayImplementation("binary"),
                       [op](const LoopNest::Tile& tile) {
                         kernels::Binary(op, tile.Operand(1), tile.Operand(2), tile.Rows(0),
                                         tile.rows, tile.columns);
                       });
}

template <BinaryOp kOp>
View PlanBinary(Planner& planner) {
  if (planner.dtype() == DType::kFloat32)
    return PlanOnFloats(planner, kOp, planner.Input(0), planner.Input(1));
  return PlanScalars<int64_t, int64_t, int64_t>(
      planner, [](int64_t a, int64_t b) { return ApplyToIntegers<kOp>(a, b); });
}

template <BinaryOp kOp>
Array InterpretBinary(const Reference& reference) {
  const bool wraps = reference.node().attributes.contains(kWrapsAt32Bits);
  return InterpretPair(reference, [&](double a, double b) -> double {
    if (wraps) return static_cast<int32_t>(ApplyToIntegers<kOp>(std::llround(a), std::llround(b)));
    const double value = Apply<kOp>(a, b);
    return reference.dtype() == DType::kFloat32 ? value : std::trunc(value);
  });
}

template <BinaryOp kOp>
constexpr Op BinaryOperator(std::string_view name) {
  return {.name = name,
          .infer = InferBinary<kOp>,
          .plan = PlanBinary<kOp>,
          .reference = InterpretBinary<kOp>,
          .pointwise = true};
}

// Both give NaN if either operand is one.
template <bool kLarger>
constexpr Op ExtremeOperator(std::string_view name) {
  return {.name = name,
          .infer =
              [](Inference& inference) {
                return InferPointwise(inference, SharedType(inference), [](const Dims& in) {
                  return kLarger ? Max(in[0], in[1]) : Min(in[0], in[1]);
                });
              },
          .plan =
              [](Planner& planner) {
                const auto pick = [](auto a, auto b) {
                  return (kLarger ? a < b : b < a) || std::isnan(b) ? b : a;
                };
                return planner.dtype() == DType::kFloat32
                           ? PlanScalars<float, float, float>(planner, pick)
                           : PlanScalars<int64_t, int64_t, int64_t>(planner, pick);
              },
          .reference =
              [](const Reference& reference) {
                return InterpretPair(reference, [](double a, double b) {
                  if (std::isunordered(a, b)) return a + b;
                  return kLarger ? std::max(a, b) : std::min(a, b);
                });
              },
          .pointwise = true};
}

// With `fmod` a remainder has the sign of the dividend, and otherwise that of the divisor.
bool Truncates(const Node& mod) { return mod.Get<int64_t>("fmod") != 0; }

int64_t Remainder(int64_t a, int64_t b, bool truncates) {
  const int64_t rest = kMinus(a, kTimes(ApplyToIntegers<BinaryOp::kDiv>(a, b), b));
  return truncates || rest == 0 || (rest < 0) == (b < 0) ? rest : rest + b;
}

Type InferMod(Inference& inference) {
  const bool truncates = Truncates(inference.node());
  const DType dtype = SharedType(inference);
  inference.Require(truncates || dtype == DType::kInt64, "fmod must be 1 for floats");
  return InferPointwise(inference, dtype, [&](const Dims& in) {
    return in[0].is_constant() && in[1].is_constant()
               ? Remainder(in[0].value(), in[1].value(), truncates)
               : in[0] - in[0] / in[1] * in[1];
  });
}

View PlanMod(Planner& planner) {
  if (planner.dtype() == DType::kFloat32) {
    return PlanScalars<float, float, float>(planner,
                                            [](float a, float b) { return std::fmod(a, b); });
  }
  return PlanScalars<int64_t, int64_t, int64_t>(
      planner, [truncates = Truncates(planner.node())](int64_t a, int64_t b) {
        return Remainder(a, b, truncates);
      });
}

Array InterpretMod(const Reference& reference) {
  return InterpretPair(reference, [&](double a, double b) {
    return Truncates(reference.node()) ? std::fmod(a, b) : a - std::floor(a / b) * b;
  });
}

Type InferPow(Inference& inference) {
  return {inference.Input(0).dtype,
          inference.Broadcast(inference.Input(0).shape, inference.Floats(1))};
}

// Norms and GELU are exported with squares and cubes, for which pow would be fifty times too slow.
View PlanPow(Planner& planner) {
  if (planner.dtype() == DType::kInt64) {
    return PlanScalars<int64_t, int64_t, float>(planner, [](int64_t a, float b) {
      const long double power = std::pow(static_cast<long double>(a), b);
      if (!(std::abs(power) < 0x1p63L)) throw InvalidModel("a power does not fit an integer");
      return power;
    });
  }
  const View base = planner.Input(0);
  const float* exponent = planner.ConstantData(planner.Input(1));
  if (exponent == nullptr || planner.Input(1).layout.elements() != 1 ||
      (*exponent != 2 && *exponent != 3)) {
    return PlanScalars<float, float, float>(planner,
                                            [](float a, float b) { return std::pow(a, b); });
  }
  const View square = PlanOnFloats(planner, BinaryOp::kMul, base, base);
  return *exponent == 2 ? square : PlanOnFloats(planner, BinaryOp::kMul, square, base);
}

Array InterpretPow(const Reference& reference) {
  return InterpretPair(reference, [&](double a, double b) {
    return reference.dtype() == DType::kFloat32 ? std::pow(a, b) : std::trunc(std::pow(a, b));
  });
}

}  // namespace

const Op kMin = ExtremeOperator<false>("Min");
const Op kMax = ExtremeOperator<true>("Max");
const Op kMod{.name = "Mod",
              .infer = InferMod,
              .plan = PlanMod,
              .reference = InterpretMod,
              .pointwise = true};
const Op kPow{.name = "Pow",
              .infer = InferPow,
              .plan = PlanPow,
              .reference = InterpretPow,
              .pointwise = true};
const Op kAdd = BinaryOperator<BinaryOp::kAdd>("Add");
const Op kSub = BinaryOperator<BinaryOp::kSub>("Sub");
const Op kMul = BinaryOperator<BinaryOp::kMul>("Mul");
const Op kDiv = BinaryOperator<BinaryOp::kDiv>("Div");

}  // namespace nightbench::engine
