// Trials of the elementwise functions, reductions and index operators that imported models use.
#include "engine/ops/ops.h"
#include "engine/verify/trials.h"

namespace nightbench::engine {
namespace {

// [batch, rows, columns], which may lie transposed in memory.
NodeId Rows(Sketch& s, Distribution distribution = {}) {
  const NodeId x = s.Input({s.Pick(2, 3), s.Pick(5, 20), s.Pick(5, 70)}, distribution);
  return s.Flip() ? x : s.Apply(kTranspose, {x}, {{"perm", Ints{0, 2, 1}}});
}

NodeId Cast(Sketch& s, NodeId x, int64_t to) { return s.Apply(kCast, {x}, {{"to", to}}); }

// Each function is an output of its own, so that none hides behind a larger one.
NodeId Functions(Sketch& s) {
  const float deviations[] = {0.01F, 0.5F, 2, 60};
  const NodeId x = Rows(s, {0, deviations[s.Pick(0, 3)]});
  for (const Op* op : {&kTanh, &kHardSwish, &kGelu, &kErf, &kSoftplus, &kSin, &kCos, &kSign}) {
    s.Output(s.Apply(*op, {x}));
  }
  s.Output(s.Apply(kLeakyRelu, {x}, {{"alpha", 0.2F}}));
  s.Output(s.Apply(kHardSigmoid, {x}, {{"alpha", 0.3F}, {"beta", 0.4F}}));
  s.Output(s.Apply(kGelu, {x}, {{"approximate", "tanh"}}));
  s.Output(s.Apply(kExp, {s.Apply(kClip, {x, kAbsent, s.Float(20)})}));
  s.Output(s.Apply(kPow, {x, s.Float(static_cast<float>(s.Pick(2, 4)))}));
  const NodeId positive = s.Apply(kAbs, {s.Apply(kNeg, {x})});
  for (const Op* op : {&kSqrt, &kLog, &kFastLog}) s.Output(s.Apply(*op, {positive}));
  return s.Apply(kReciprocal, {positive});
}

NodeId FusedFunctions(Sketch& s) {
  const Op* const ops[] = {&kTanh, &kHardSwish, &kGelu, &kLeakyRelu, &kHardSigmoid};
  const NodeId image = s.Input({s.Pick(1, 3), s.Pick(1, 9), s.Pick(5, 9), s.Pick(5, 9)});
  return s.Apply(*ops[s.Pick(0, 4)], {s.Conv(image, s.Pick(5, 40))});
}

NodeId Logic(Sketch& s) {
  const NodeId x = Rows(s, {0, 4});
  const NodeId whole = Cast(s, x, s.Flip() ? kToInt64 : kToInt32);
  const NodeId other = s.Weights({s.ShapeOf(x)[2]});
  const Op* const comparisons[] = {&kLess, &kLessOrEqual, &kGreater, &kGreaterOrEqual, &kEqual};
  const Op* const gates[] = {&kAnd, &kOr, &kXor};
  const NodeId rest = s.Apply(kMod, {whole, s.Integer(-3)}, {{"fmod", s.Pick(0, 1)}});
  const NodeId chosen = s.Apply(
      *gates[s.Pick(0, 2)],
      {s.Apply(*comparisons[s.Pick(0, 4)], {x, other}), s.Apply(kNot, {Cast(s, rest, kToBool)})});
  s.Output(s.Apply(kMax, {rest, s.Apply(kMin, {whole, s.Integer(1)})}));
  return s.Apply(kWhere, {chosen, s.Apply(kMax, {x, other}), s.Apply(kFloor, {x})});
}

NodeId LayerNorm(Sketch& s) {
  const NodeId x = Rows(s, {2, 1});
  const Shape columns{s.ShapeOf(x)[2]};
  return s.Apply(kLayerNormalization,
                 {x, s.Weights(columns), s.Flip() ? s.Weights(columns) : kAbsent});
}

NodeId Reduce(Sketch& s) {
  const NodeId x = Rows(s, {1, 0.01F});
  const Ints choices[] = {{-1}, {1}, {0}, {2, 1}, {0, 2}};
  const NodeId axes = s.Integers(choices[s.Pick(0, 4)]);
  for (const Op* op : {&kReduceSum, &kReduceMean, &kReduceMax, &kReduceMin, &kReduceProd}) {
    s.Output(s.Apply(*op, {x, axes}, {{"keepdims", s.Pick(0, 1)}}));
  }
  return s.Apply(kCumSum, {x}, {{"axis", s.Pick(-3, 2)}});
}

NodeId Indexing(Sketch& s) {
  const NodeId x = Rows(s);
  const Shape shape = s.ShapeOf(x);
  const NodeId indexes = s.Constant(Tensor::Of<int64_t>({3, 2}, {0, 4, 1, -1, -1, 2}));
  const NodeId rows = s.Apply(kNeg, {s.Apply(kGatherND, {x, indexes})});
  const NodeId changed =
      s.Apply(kUnsqueeze, {s.Apply(kScatterND, {x, indexes, rows}), s.Integers({1, 3})});
  const NodeId wide = s.Apply(kExpand, {changed, s.Integers({1, 1, s.Pick(1, 3), shape[2]})});
  return s.Apply(kFlatten, {s.Apply(kSqueeze, {wide, s.Integers({1})})}, {{"axis", s.Pick(0, 4)}});
}

constexpr Trial kTrials[] = {
    {"functions", Functions}, {"fused_functions", FusedFunctions},
    {"logic", Logic},         {"layer_norm", LayerNorm},
    {"reduce", Reduce},       {"indexing", Indexing},
};

}  // namespace

std::span<const Trial> RowTrials() { return kTrials; }

}  // namespace nightbench::engine
