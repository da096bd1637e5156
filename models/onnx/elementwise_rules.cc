// Arithmetic, activations, logic and conversions.
#include <cmath>

#include "models/onnx/lowering.h"

namespace nightbench::models {
namespace {

using namespace engine;

constexpr std::string_view kFloatsOnly = "float32";

template <const Op& kOp>
NodeId Chain(Lowering& at) {
  NodeId result = at[0];
  for (size_t slot = 1; slot < at.inputs().size(); ++slot) result = at.Add(kOp, {result, at[slot]});
  return result;
}

NodeId Mean(Lowering& at) {
  return at.Add(kDiv, {Chain<kAdd>(at), at.Float(static_cast<float>(at.inputs().size()))});
}

NodeId Pow(Lowering& at) { return at.Add(kPow, {at[0], at.AsFloat(at[1])}); }

// max(x, 0) + slope * curve(min(x, 0)), for a curve through the origin.
NodeId Rectify(Lowering& at, NodeId slope, NodeId (*curve)(Lowering&, NodeId)) {
  const NodeId zero = at.Scalar(at[0], 0);
  const NodeId below = curve(at, at.Add(kClip, {at[0], kAbsent, zero}));
  return at.Add(kAdd, {at.Add(kClip, {at[0], zero}), at.Add(kMul, {below, slope})});
}

NodeId PRelu(Lowering& at) {
  return Rectify(at, at[1], [](Lowering&, NodeId x) { return x; });
}

NodeId EluWith(Lowering& at, float alpha) {
  return Rectify(at, at.Float(alpha), [](Lowering& in, NodeId x) {
    return in.Add(kSub, {in.Add(kExp, {x}), in.Float(1)});
  });
}

NodeId Elu(Lowering& at) { return EluWith(at, at.Get("alpha", 1.0F)); }

NodeId Selu(Lowering& at) {
  return at.Add(
      kMul, {EluWith(at, at.Get("alpha", 1.67326319F)), at.Float(at.Get("gamma", 1.05070102F))});
}

NodeId Mish(Lowering& at) {
  return at.Add(kMul, {at[0], at.Add(kTanh, {at.Add(kSoftplus, {at[0]})})});
}

NodeId Swish(Lowering& at) {
  const float alpha = at.Get("alpha", 1.0F);
  if (alpha == 1) return at.Add(kSwish, {at[0]});
  return at.Add(kMul, {at[0], at.Add(kSigmoid, {at.Add(kMul, {at[0], at.Float(alpha)})})});
}

NodeId IsInf(Lowering& at) {
  const auto detects = [&](const char* attribute, float infinity) {
    // Nothing equals NaN.
    return at.Add(kEqual, {at[0], at.Float(at.Get<int64_t>(attribute, 1) != 0 ? infinity : NAN)});
  };
  return at.Add(kOr, {detects("detect_negative", -kernels::kInfinity),
                      detects("detect_positive", kernels::kInfinity)});
}

NodeId CastTo(Lowering& at, OnnxType to) {
  const OnnxType from = at.InputType(0);
  const bool widens = !at.IsFloat(at[0]) && (to == OnnxType::kInt64 ||
                                             (to == OnnxType::kInt32 && from == OnnxType::kBool));
  if (to == OnnxType::kFloat) return at.AsFloat(at[0]);
  return widens || from == to ? at[0] : at.Add(kCast, {at[0]}, {{"to", static_cast<int64_t>(to)}});
}

NodeId Cast(Lowering& at) { return CastTo(at, static_cast<OnnxType>(at.Get<int64_t>("to"))); }

NodeId CastLike(Lowering& at) {
  return CastTo(at, at.IsFloat(at[1]) ? OnnxType::kFloat : at.InputType(1));
}

NodeIds Dropout(Lowering& at) {
  at.Require(!at.Has(2) || at.Number(at[2]) == 0, "training is unsupported");
  return {at[0], at.Add(kExpand, {at.Integer(1), at.Sizes(at[0], 0, at.Rank(at[0]))})};
}

}  // namespace

std::vector<OnnxRule> ElementwiseRules() {
  // The attributes of the casts affect only 8-bit floats.
  std::vector<OnnxRule> rules = {
      Direct(kGelu, "approximate=none|tanh"),
      Direct(kHardSigmoid, "alpha beta"),
      Direct(kLeakyRelu, "alpha"),
      Direct(kMod, "fmod"),
      Direct(kRelu, {}, kFloatsOnly),
      Direct(kErf, {}, kFloatsOnly),
      {"Cast", One(Cast), "to saturate round_mode"},
      {"CastLike", One(CastLike), "saturate round_mode"},
      {"Dropout", Dropout, "ratio seed", "inference"},
      {"Elu", One(Elu), "alpha"},
      {"Identity", [](Lowering& at) { return at.inputs(); }},
      {"IsInf", One(IsInf), "detect_negative detect_positive"},
      {"Max", One(Chain<kMax>)},
      {"Mean", One(Mean)},
      {"Min", One(Chain<kMin>)},
      {"Mish", One(Mish)},
      {"Pow", One(Pow)},
      {"PRelu", One(PRelu)},
      {"Selu", One(Selu), "alpha gamma"},
      {"Sum", One(Chain<kAdd>)},
      {"Swish", One(Swish), "alpha"},
  };
  for (const Op* op : {&kAbs,       &kAdd,   &kAnd,      &kCeil,        &kClip,    &kCos,
                       &kDiv,       &kEqual, &kExp,      &kFloor,       &kGreater, &kGreaterOrEqual,
                       &kHardSwish, &kIsNaN, &kLess,     &kLessOrEqual, &kLog,     &kMul,
                       &kNeg,       &kNot,   &kOr,       &kReciprocal,  &kRound,   &kSigmoid,
                       &kSign,      &kSin,   &kSoftplus, &kSqrt,        &kSub,     &kTanh,
                       &kWhere,     &kXor}) {
    rules.push_back(Direct(*op));
  }
  return rules;
}

}  // namespace nightbench::models
