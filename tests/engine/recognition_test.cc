// The passes that undo what exporters do.
#include <cmath>

#include "engine/program/slicing.h"
#include "tests/engine/pass_cases.h"
#include "tests/engine/support.h"

namespace nightbench::engine {
namespace {

constexpr const Op* kDeclines = nullptr;

NodeId Tokens(Sketch& s) { return s.Input({2, 5, 8}, {0.5F, 2}); }
NodeId Times(Sketch& s, NodeId x, float factor) { return s.Apply(kMul, {x, s.Float(factor)}); }
NodeId Plus(Sketch& s, NodeId x, float term) { return s.Apply(kAdd, {x, s.Float(term)}); }

NodeId ErfGelu(Sketch& s, float divisor) {
  const NodeId x = Tokens(s);
  const NodeId erf = s.Apply(kErf, {s.Apply(kDiv, {x, s.Float(divisor)})});
  return Times(s, s.Apply(kMul, {x, Plus(s, erf, 1)}), 0.5F);
}

NodeId TanhGelu(Sketch& s, float cubic) {
  const NodeId x = Tokens(s);
  const NodeId inner = s.Apply(kAdd, {x, Times(s, s.Apply(kPow, {x, s.Float(3)}), cubic)});
  return s.Apply(kMul,
                 {Times(s, x, 0.5F), Plus(s, s.Apply(kTanh, {Times(s, inner, 0.7978846F)}), 1)});
}

NodeId HardSwish(Sketch& s, float most) {
  const NodeId x = Tokens(s);
  const NodeId gate = s.Apply(kClip, {Plus(s, x, 3), s.Float(0), s.Float(most)});
  return s.Apply(kDiv, {s.Apply(kMul, {x, gate}), s.Float(6)});
}

NodeId Mean(Sketch& s, NodeId x, const Ints& axes = {-1}) {
  return s.Apply(kReduceMean, {x, s.Integers(axes)});
}

NodeId RootMeanSquare(Sketch& s, NodeId x, int64_t axis = -1) {
  return s.Apply(kSqrt, {Plus(s, Mean(s, s.Apply(kPow, {x, s.Float(2)}), {axis}), 0.01F)});
}

NodeId LayerNorm(Sketch& s, int64_t axis) {
  const NodeId x = Tokens(s);
  const NodeId centred = s.Apply(kSub, {x, Mean(s, x, {axis})});
  const NodeId plain = s.Apply(kDiv, {centred, RootMeanSquare(s, centred, axis)});
  return s.Apply(kAdd, {s.Apply(kMul, {plain, s.Weights({8})}), s.Weights({8})});
}

NodeId GroupNorm(Sketch& s, int64_t groups) {
  const NodeId x = s.Input({2, 6, 2, 4}, {0.5F, 2});
  const NodeId norm =
      s.Apply(kInstanceNormalization, {s.Apply(kReshape, {x, s.Integers({0, groups, -1})}),
                                       s.Weights({groups}), s.Weights({groups})});
  return s.Apply(kReshape, {norm, s.Apply(kShape, {x})});
}

NodeId Size(Sketch& s, NodeId x, int64_t axis) {
  return s.Apply(kGather, {s.Apply(kShape, {x}), s.Integer(axis)});
}

// The positions along an axis of `x`, laid along one of three axes.
NodeId Along(Sketch& s, NodeId x, int64_t axis, const Ints& new_axes) {
  return s.Apply(kUnsqueeze, {s.Apply(kRange, {s.Integer(0), Size(s, x, axis), s.Integer(1)}),
                              s.Integers(new_axes)});
}

// mask[samples, :, keys] as the tracing exporter writes it, with rows `pitch` apart.
NodeId IndexedMask(Sketch& s, int64_t pitch) {
  const NodeId mask = s.Input({3, 5});
  const NodeId starts = s.Apply(kMul, {Along(s, mask, 0, {1, 2}), s.Integer(pitch)});
  return s.Apply(kGather, {s.Apply(kReshape, {mask, s.Integers({-1})}),
                           s.Apply(kAdd, {Along(s, mask, 1, {0, 1}), starts})});
}

NodeId Scores(Sketch& s) {
  return s.Apply(kMatMul,
                 {Times(s, s.Input({2, 3, 5, 4}), 0.6F), Times(s, s.Input({2, 3, 4, 5}), 0.6F)});
}
NodeId Mix(Sketch& s, NodeId weights) { return s.Apply(kMatMul, {weights, s.Input({2, 3, 5, 6})}); }

// Keeps the keys at least `least` before each query, so the first `least` queries have none.
NodeId Masked(Sketch& s, int64_t least, float fill) {
  const NodeId kept = s.Apply(kLessOrEqual, {s.Offsets(5, 5), s.Integer(-least)});
  return s.Apply(kSoftmax, {s.Apply(kWhere, {kept, Scores(s), s.Float(fill)})});
}

NodeId SwappedWhileMerged(Sketch& s, const Ints& split) {
  const NodeId merged = s.Apply(kReshape, {s.Input({2, 3, 5, 4}), s.Integers({-1, 5, 4})});
  return s.Apply(kReshape,
                 {s.Apply(kTranspose, {merged}, {{"perm", Ints{0, 2, 1}}}), s.Integers(split)});
}

const PassCase kCases[] = {
    {"Silu", RecognizeActivations, &kSigmoid,
     [](Sketch& s) {
       const NodeId x = Tokens(s);
       return s.Apply(kMul, {s.Apply(kSigmoid, {x}), x});
     }},
    {"LeavesAGateOfAnotherValue", RecognizeActivations, kDeclines,
     [](Sketch& s) { return s.Apply(kMul, {s.Apply(kSigmoid, {Tokens(s)}), Tokens(s)}); }},
    {"Gelu", RecognizeActivations, &kErf, [](Sketch& s) { return ErfGelu(s, std::sqrt(2.0F)); }},
    {"LeavesANearGelu", RecognizeActivations, kDeclines,
     [](Sketch& s) { return ErfGelu(s, 1.414F); }},
    {"TanhGelu", RecognizeActivations, &kTanh, [](Sketch& s) { return TanhGelu(s, 0.044715F); }},
    {"LeavesAnotherCubic", RecognizeActivations, kDeclines,
     [](Sketch& s) { return TanhGelu(s, 0.045F); }},
    {"HardSwish", RecognizeActivations, &kClip, [](Sketch& s) { return HardSwish(s, 6); }},
    {"LeavesAnotherClip", RecognizeActivations, kDeclines,
     [](Sketch& s) { return HardSwish(s, 5); }},

    {"LayerNormWithItsBias", RecognizeNorms, &kAdd, [](Sketch& s) { return LayerNorm(s, -1); }},
    {"LeavesANormOfAnotherAxis", RecognizeNorms, kDeclines,
     [](Sketch& s) { return LayerNorm(s, 1); }},
    {"RmsNorm", RecognizeNorms, &kSqrt,
     [](Sketch& s) {
       const NodeId x = Tokens(s);
       return s.Apply(kMul, {s.Weights({8}),
                             s.Apply(kMul, {x, s.Apply(kReciprocal, {RootMeanSquare(s, x)})})});
     }},
    {"LeavesTheNormOfAnotherValue", RecognizeNorms, kDeclines,
     [](Sketch& s) { return s.Apply(kDiv, {Tokens(s), RootMeanSquare(s, Tokens(s))}); }},
    {"LeavesAScaleOfRows", RecognizeNorms, kDeclines,
     [](Sketch& s) {
       return s.Apply(kMul,
                      {s.Apply(kRMSNormalization, {Tokens(s), s.Weights({8})}), s.Weights({5, 1})});
     }},

    {"GlobalPool", RecognizeGlobalPools, &kReduceMean,
     [](Sketch& s) { return Mean(s, s.Input({2, 3, 4, 5}), {-1, 2}); }},
    {"LeavesAMeanOfChannels", RecognizeGlobalPools, kDeclines,
     [](Sketch& s) { return Mean(s, s.Input({2, 3, 4, 5}), {1, 2}); }},

    {"ReadsTheBatchFromTheInput", ReadSizesFromInputs, &kRelu,
     [](Sketch& s) { return Along(s, s.Apply(kRelu, {Tokens(s)}), 0, {1}); }},
    {"LeavesAProductOfSizes", ReadSizesFromInputs, kDeclines,
     [](Sketch& s) { return s.Apply(kShape, {s.Apply(kReshape, {Tokens(s), s.Integers({-1})})}); }},

    {"ReshapesAMaskThatIsReadInOrder", SimplifyMasks, &kGather,
     [](Sketch& s) { return IndexedMask(s, 5); }},
    {"LeavesAMaskThatIsReadOtherwise", SimplifyMasks, kDeclines,
     [](Sketch& s) { return IndexedMask(s, 4); }},
    {"DropsATestThatAlwaysHolds", SimplifyMasks, &kGreaterOrEqual,
     [](Sketch& s) {
       return s.Apply(kGreaterOrEqual, {Along(s, Tokens(s), 1, {0}), s.Integer(0)});
     }},
    {"LeavesATestThatMayFail", SimplifyMasks, kDeclines,
     [](Sketch& s) { return s.Apply(kGreaterOrEqual, {s.Offsets(3, 4), s.Integer(0)}); }},
    {"CompactsACausalMask", CompactRelativePositions, &kUnsqueeze,
     [](Sketch& s) {
       const NodeId x = Tokens(s);
       return s.Apply(
           kLess, {Along(s, x, 1, {0, 2}), s.Apply(kAdd, {Along(s, x, 2, {0, 1}), s.Integer(2)})});
     }},

    {"DropsAFactorOfOne", RemoveNoOps, &kMul, [](Sketch& s) { return Times(s, Tokens(s), 1); }},
    {"LeavesASubtractionFromZero", RemoveNoOps, kDeclines,
     [](Sketch& s) { return s.Apply(kSub, {s.Float(0), Tokens(s)}); }},
    {"LeavesAReversal", RemoveNoOps, kDeclines,
     [](Sketch& s) {
       return s.Apply(kSlice, {Tokens(s), s.Integers({-1}), s.Integers({-99}), s.Integers({1}),
                               s.Integers({-1})});
     }},
    {"DropsABroadcastBeforeAnAdd", RemoveNoOps, &kExpand,
     [](Sketch& s) {
       return s.Apply(kAdd, {Tokens(s), s.Apply(kExpand, {s.Weights({8}), s.Integers({5, 8})})});
     }},
    {"SwapsAxesWithoutMerging", RemoveNoOps, &kReshape,
     [](Sketch& s) { return SwappedWhileMerged(s, {-1, 3, 4, 5}); }},
    {"LeavesAnotherSplit", RemoveNoOps, kDeclines,
     [](Sketch& s) { return SwappedWhileMerged(s, {-1, 3, 5, 4}); }},
    {"AddsAMaskWithoutSplitting", RemoveNoOps, &kReshape,
     [](Sketch& s) {
       const NodeId scores = s.Apply(kMatMul, {s.Weights({6, 5, 4}), s.Weights({6, 4, 5})});
       const NodeId split = s.Apply(kReshape, {scores, s.Integers({2, 3, 5, 5})});
       return s.Apply(kReshape,
                      {s.Apply(kAdd, {split, s.Weights({2, 1, 5, 5})}), s.Integers({6, 5, 5})});
     }},

    {"AttendsThroughAWhere", FuseAttention, &kMul,
     [](Sketch& s) { return Mix(s, Masked(s, 0, -3.4e38F)); }},
    {"LeavesAWhereThatDoesNotMask", FuseAttention, kDeclines,
     [](Sketch& s) { return Mix(s, Masked(s, 0, -2)); }},
    {"ZeroesQueriesWithoutKeys", FuseAttention, &kIsNaN,
     [](Sketch& s) {
       const NodeId weights = Masked(s, 2, -kernels::kInfinity);
       return Mix(s, s.Apply(kWhere, {s.Apply(kIsNaN, {weights}), s.Float(0), weights}));
     }},
    {"GroupNorm", RecognizeNorms, &kInstanceNormalization,
     [](Sketch& s) { return GroupNorm(s, 3); }},
    {"GroupNormWithItsScale", RecognizeNorms, &kMul,
     [](Sketch& s) {
       const NodeId scaled = s.Apply(kMul, {GroupNorm(s, 3), s.Weights({6, 1, 1})});
       return s.Apply(kAdd, {s.Weights({1, 6, 1, 1}), scaled});
     }},
    {"GroupsThatSplitAChannel", RecognizeNorms, kDeclines,
     [](Sketch& s) { return GroupNorm(s, 4); }},
};

INSTANTIATE_TEST_SUITE_P(Exported, Pass, ::testing::ValuesIn(kCases));

TEST(ShiftedWindows, AreOneAttentionWithTheirBiasAndMask) {
  Sketch s(1);
  const auto windows = [&](const Shape& last) {
    return s.Apply(kReshape,
                   {s.Input({2, 4, 3, last[0], last[1]}), s.Integers({-1, 3, last[0], last[1]})});
  };
  NodeId x =
      s.Apply(kAdd, {s.Apply(kMatMul, {windows({5, 8}), windows({8, 5})}), s.Weights({3, 5, 5})});
  x = s.Apply(kAdd,
              {s.Apply(kReshape, {x, s.Integers({-1, 4, 3, 5, 5})}), s.Weights({4, 1, 5, 5})});
  x = s.Apply(kSoftmax, {s.Apply(kReshape, {x, s.Integers({-1, 3, 5, 5})})});
  s.Output(s.Apply(kMatMul, {x, windows({5, 8})}));
  EXPECT_LT(s.ErrorOf(s.graph(), {}), 5e-6);
  const auto profiles = Program(s.graph(), s.sizes(), {}).Profile(s.inputs(), 1);
  EXPECT_EQ(std::ranges::count(profiles, "Attention", &OperatorProfile::op), 1);
  EXPECT_EQ(std::ranges::count(profiles, "MatMul", &OperatorProfile::op), 0);
}

TEST(ExportedMask, LetsThreadsTakeWholeSamplesOnceSimplified) {
  Sketch sketch(1);
  sketch.Output(IndexedMask(sketch, 5));
  Graph graph = sketch.graph();
  EXPECT_FALSE(SamplesAreIndependent(graph));
  SimplifyMasks(graph);
  ReadSizesFromInputs(graph);
  EXPECT_TRUE(SamplesAreIndependent(graph));
}

TEST(SlicedBatch, IsNotCutUpFurther) {
  Sketch s(1);
  const NodeId halves = s.Apply(kReshape, {s.Input({3, 2, 4}), s.Integers({-1, 4})});
  const NodeId batch = s.Apply(kShape, {s.graph().inputs()[0]}, {{"end", int64_t{1}}});
  s.Output(s.Apply(kSlice, {halves, s.Integers({0}), batch}));
  EXPECT_FALSE(SamplesAreIndependent(s.graph()));
}

}  // namespace
}  // namespace nightbench::engine
