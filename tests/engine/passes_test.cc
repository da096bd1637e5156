#include "tests/engine/pass_cases.h"
#include "tests/engine/support.h"

namespace nightbench::engine {

TEST_P(Pass, FiresOrDeclinesAndKeepsResults) {
  Sketch sketch(7);
  sketch.Output(GetParam().draw(sketch));
  Graph graph = sketch.graph();
  const int fired = GetParam().pass(graph);
  if (const Op* removed = GetParam().removes) {
    EXPECT_GT(fired, 0);
    EXPECT_LT(testing::CountNodes(graph, *removed), testing::CountNodes(sketch.graph(), *removed));
  } else {
    EXPECT_EQ(fired, 0);
  }
  EXPECT_LT(sketch.ErrorOf(graph, {.dynamic = true}), 5e-6);
}

namespace {

constexpr const Op* kDeclines = nullptr;

NodeId Image(Sketch& s, int64_t channels = 6) { return s.Input({2, channels, 5, 7}); }
NodeId Linear(Sketch& s) { return s.Apply(kMatMul, {s.Input({2, 3, 5}), s.Weights({5, 4})}); }

// A value that the graph also gives out cannot be fused away.
NodeId Shared(Sketch& s, NodeId x) {
  s.Output(x);
  return x;
}

NodeId Depthwise(Sketch& s, NodeId x) {
  return s.Conv(x, s.ShapeOf(x)[1], {3, 3}, {{"group", s.ShapeOf(x)[1]}, {"pads", Ints(4, 1)}});
}

NodeId PartialShortcut(Sketch& s, int64_t first, int64_t rest) {
  const NodeId y = s.Conv(Image(s), 10);
  const NodeId sum = s.Apply(kAdd, {Image(s, 4), s.Channels(y, first, first + 4)});
  return s.Apply(kConcat, {sum, s.Channels(y, rest, rest + 6)}, {{"axis", int64_t{1}}});
}

NodeId Gated(Sketch& s, const Shape& gate = {2, 6, 1, 1}) {
  return s.Apply(kMul, {s.Input(gate), Image(s)});
}

NodeId Scores(Sketch& s, int64_t key_heads = 3) {
  return s.Apply(kMatMul, {s.Input({2, 3, 5, 4}), s.Input({2, key_heads, 4, 5})});
}

NodeId Attend(Sketch& s, NodeId scores, int64_t axis = -1) {
  return s.Apply(kMatMul, {s.Apply(kSoftmax, {scores}, {{"axis", axis}}), s.Input({2, 3, 5, 6})});
}

NodeId LookedUp(Sketch& s, NodeId offsets) {
  const NodeId index = s.Apply(kClip, {offsets, s.Integer(-3), s.Integer(3)});
  const NodeId bias = s.Apply(kGather, {s.Weights({7, 2}), index});
  return s.Apply(kAdd,
                 {s.Input({1, 2, 5, 8}), s.Apply(kTranspose, {bias}, {{"perm", Ints{2, 0, 1}}})});
}

int PackAsFloats(Graph& graph) { return PackWeights(graph, Precision::kFp32); }

const PassCase kCases[] = {
    {"FoldsAChainOfConstants", FoldConstants, &kMul,
     [](Sketch& s) {
       return s.Apply(
           kAdd, {s.Input({2, 3}), s.Apply(kRelu, {s.Apply(kMul, {s.Weights({3}), s.Float(2)})})});
     }},
    {"FoldsAFixedDimension", FoldConstants, &kShape,
     [](Sketch& s) {
       const NodeId x = s.Input({2, 3});
       return s.Apply(kRange, {s.Integer(0), s.Apply(kGather, {s.Apply(kShape, {x}), s.Integer(1)}),
                               s.Integer(1)});
     }},
    {"LeavesASymbolicDimension", FoldConstants, kDeclines,
     [](Sketch& s) { return s.Apply(kShape, {s.Input({2, 3})}); }},

    {"CompactsABiasTable", CompactRelativePositions, &kUnsqueeze,
     [](Sketch& s) { return LookedUp(s, s.Offsets(5, 8)); }},
    {"CompactsOnlyUpToAFullOperand", CompactRelativePositions, &kUnsqueeze,
     [](Sketch& s) {
       return LookedUp(
           s, s.Apply(kAdd, {s.Offsets(5, 8), s.Constant(SeededIndexes("noise", {5, 8}, 3))}));
     }},
    {"CompactsOnlyUpToASwapOfItsAxes", CompactRelativePositions, &kUnsqueeze,
     [](Sketch& s) {
       return LookedUp(s, s.Apply(kTranspose, {s.Offsets(8, 5)}, {{"perm", Ints{1, 0}}}));
     }},
    {"LeavesOtherDifferences", CompactRelativePositions, kDeclines,
     [](Sketch& s) {
       return LookedUp(s, s.Apply(kSub, {s.Constant(SeededIndexes("k", {1, 8}, 9)),
                                         s.Constant(SeededIndexes("q", {5, 1}, 9))}));
     }},

    {"FoldsBatchNorm", FoldBatchNorm, &kBatchNormalization,
     [](Sketch& s) { return s.BatchNorm(s.Conv(Image(s), 9, {3, 2})); }},
    {"LeavesBatchNormOfASharedConv", FoldBatchNorm, kDeclines,
     [](Sketch& s) { return s.BatchNorm(Shared(s, s.Conv(Image(s), 9))); }},
    {"LeavesBatchNormAfterVariableWeights", FoldBatchNorm, kDeclines,
     [](Sketch& s) {
       return s.BatchNorm(s.Apply(kConv, {Image(s), s.Apply(kRelu, {s.Weights({2, 6, 1, 1})})}));
     }},

    {"FusesBias", FuseBias, &kAdd,
     [](Sketch& s) { return s.Apply(kAdd, {s.Weights({4}), Linear(s)}); }},
    {"LeavesABiasOfRows", FuseBias, kDeclines,
     [](Sketch& s) { return s.Apply(kAdd, {Linear(s), s.Weights({3, 1})}); }},

    {"FusesResidual", FuseResidual, &kAdd,
     [](Sketch& s) { return s.Apply(kAdd, {s.Conv(Image(s), 6), Image(s)}); }},
    {"LeavesABroadcastResidual", FuseResidual, kDeclines,
     [](Sketch& s) { return s.Apply(kAdd, {Linear(s), s.Input({2, 1, 4})}); }},
    {"LeavesAProductAddedToItself", FuseResidual, kDeclines,
     [](Sketch& s) {
       const NodeId y = Linear(s);
       return s.Apply(kAdd, {y, y});
     }},

    {"FusesPartialResidual", FusePartialResidual, &kConcat,
     [](Sketch& s) { return PartialShortcut(s, 0, 4); }},
    {"LeavesAShortcutToLaterChannels", FusePartialResidual, kDeclines,
     [](Sketch& s) { return PartialShortcut(s, 6, 0); }},
    {"LeavesOverlappingSlices", FusePartialResidual, kDeclines,
     [](Sketch& s) { return PartialShortcut(s, 0, 3); }},

    {"FusesActivation", FuseActivation, &kSwish,
     [](Sketch& s) { return s.Apply(kSwish, {Linear(s)}); }},
    {"FusesOnlyTheFirstActivation", FuseActivation, &kSwish,
     [](Sketch& s) { return s.Apply(kSigmoid, {s.Apply(kSwish, {Linear(s)})}); }},
    {"LeavesActivationOfASharedProduct", FuseActivation, kDeclines,
     [](Sketch& s) { return s.Apply(kRelu, {Shared(s, Linear(s))}); }},
    {"LeavesAClipWithAVariableBound", FuseActivation, kDeclines,
     [](Sketch& s) { return s.Apply(kClip, {Linear(s), s.Apply(kRelu, {s.Float(0.1F)})}); }},

    {"FusesAClamp", FuseInputClamp, &kRelu,
     [](Sketch& s) { return s.Conv(s.Apply(kRelu, {Image(s)}), 9); }},
    {"FusesAClampThatPaddingMustEscape", FuseInputClamp, &kClip,
     [](Sketch& s) { return Depthwise(s, s.Apply(kClip, {Image(s), s.Float(1)})); }},
    {"FusesAClampIntoAllItsReaders", FuseInputClamp, &kRelu,
     [](Sketch& s) {
       const NodeId x = s.Apply(kRelu, {Image(s)});
       return s.Apply(kAdd, {s.Conv(x, 6), Depthwise(s, x)});
     }},
    {"LeavesAClampThatIsStillNeeded", FuseInputClamp, kDeclines,
     [](Sketch& s) { return s.Conv(Shared(s, s.Apply(kRelu, {Image(s)})), 9); }},
    {"LeavesSwishBeforeAConv", FuseInputClamp, kDeclines,
     [](Sketch& s) { return s.Conv(s.Apply(kSwish, {Image(s)}), 9); }},

    {"FusesANorm", FuseInputNorm, &kBatchNormalization,
     [](Sketch& s) { return s.Conv(s.BatchNorm(Image(s)), 9); }},
    {"LeavesANormBeforePadding", FuseInputNorm, kDeclines,
     [](Sketch& s) { return s.Conv(s.BatchNorm(Image(s)), 9, {1, 1}, {{"pads", Ints(4, 1)}}); }},

    {"FusesAGate", FuseInputScale, &kMul, [](Sketch& s) { return s.Conv(Gated(s), 9); }},
    {"LeavesAGateOfPixels", FuseInputScale, kDeclines,
     [](Sketch& s) { return s.Conv(Gated(s, {2, 1, 5, 7}), 9); }},
    {"LeavesAGateBeforeSwish", FuseInputScale, kDeclines,
     [](Sketch& s) { return s.Conv(s.Apply(kSwish, {Gated(s)}), 9); }},
    {"LeavesAGateBeforeAWiderKernel", FuseInputScale, kDeclines,
     [](Sketch& s) { return s.Conv(Gated(s), 9, {3, 3}); }},

    {"FusesAttention", FuseAttention, &kSoftmax,
     [](Sketch& s) {
       return Attend(
           s, s.Apply(kAdd, {s.Input({2, 1, 1, 5}), s.Apply(kMul, {Scores(s), s.Float(0.5F)})}));
     }},
    {"LeavesSoftmaxOverQueries", FuseAttention, kDeclines,
     [](Sketch& s) { return Attend(s, Scores(s), 2); }},
    {"LeavesScoresThatAreRead", FuseAttention, kDeclines,
     [](Sketch& s) { return Attend(s, Shared(s, Scores(s))); }},
    {"LeavesScoresScaledElementByElement", FuseAttention, kDeclines,
     [](Sketch& s) { return Attend(s, s.Apply(kMul, {Scores(s), s.Weights({5, 5})})); }},

    {"FusesExpansion", FuseExpandDepthwise, &kConv,
     [](Sketch& s) { return Depthwise(s, s.Conv(Image(s), 20)); }},
    {"LeavesAStridedExpansion", FuseExpandDepthwise, kDeclines,
     [](Sketch& s) {
       return Depthwise(s, s.Conv(Image(s), 20, {1, 1}, {{"strides", Ints{2, 2}}}));
     }},
    {"LeavesASharedExpansion", FuseExpandDepthwise, kDeclines,
     [](Sketch& s) { return Depthwise(s, Shared(s, s.Conv(Image(s), 20))); }},

    {"LeavesVariableWeightsUnpacked", PackAsFloats, kDeclines,
     [](Sketch& s) {
       return s.Apply(kMatMul, {s.Input({2, 3}), s.Apply(kRelu, {s.Weights({3, 7})})});
     }},
};

INSTANTIATE_TEST_SUITE_P(Fusions, Pass, ::testing::ValuesIn(kCases),
                         ::testing::PrintToStringParamName());

NodeId Shuffle(Sketch& s, int64_t groups) {
  const NodeId pair =
      s.Apply(kConcat, {s.Input({2, 6, 3, 5}), s.Input({2, 6, 3, 5})}, {{"axis", int64_t{1}}});
  const NodeId split = s.Apply(kReshape, {pair, s.Integers({0, groups, -1, 3, 5})});
  return s.Apply(kReshape, {s.Apply(kTranspose, {split}, {{"perm", Ints{0, 2, 1, 3, 4}}}),
                            s.Integers({0, 12, 3, 5})});
}

NodeId LargestOfPair(Sketch& s, const Op& second, int64_t axis) {
  const NodeId x = s.Input({2, 4, 9});
  return s.Apply(kArgMax, {s.Apply(kConcat, {x, s.Apply(second, {x})}, {{"axis", int64_t{2}}})},
                 {{"axis", axis}});
}

const PassCase kConcatCases[] = {
    {"ShuffleOfTwoGroups", FuseChannelShuffle, &kConcat, [](Sketch& s) { return Shuffle(s, 2); }},
    {"ShuffleOfThreeGroups", FuseChannelShuffle, nullptr, [](Sketch& s) { return Shuffle(s, 3); }},
    {"Mirrored", FuseMirroredArgMax, &kNeg, [](Sketch& s) { return LargestOfPair(s, kNeg, -1); }},
    {"MirroredAlongAnotherAxis", FuseMirroredArgMax, nullptr,
     [](Sketch& s) { return LargestOfPair(s, kNeg, 1); }},
    {"NotMirrored", FuseMirroredArgMax, nullptr,
     [](Sketch& s) { return LargestOfPair(s, kAbs, 2); }},
};

INSTANTIATE_TEST_SUITE_P(Concats, Pass, ::testing::ValuesIn(kConcatCases),
                         ::testing::PrintToStringParamName());

// What a pass leaves in an attribute of a lone convolution.
int64_t Marked(const char* attribute, const std::function<void(Graph&)>& pass, const Shape& image,
               int64_t filters, const Attributes& attributes) {
  Sketch sketch(1);
  sketch.Output(sketch.Conv(sketch.Input(image), filters, {3, 3}, attributes));
  Graph graph = sketch.graph();
  pass(graph);
  EXPECT_LT(sketch.ErrorOf(graph, {}), 5e-6);
  return graph[graph.outputs()[0].value].Get<int64_t>(attribute);
}

TEST(ChooseKernels, PicksWinogradsTileBySizeAndDeclinesWhereItCannotPay) {
  const auto side = [](int64_t channels, int64_t size, int64_t stride) {
    return Marked(
        kWinogradSide, [](Graph& graph) { ChooseKernels(graph, {{"batch", 1}}, Precision::kFp32); },
        {1, channels, size, size}, 64, {{"pads", Ints(4, 1)}, {"strides", Ints(2, stride)}});
  };
  EXPECT_EQ(side(64, 28, 1), 4);
  EXPECT_EQ(side(64, 6, 1), 2);
  EXPECT_EQ(side(64, 2, 1), 0);
  EXPECT_EQ(side(64, 14, 2), 0);
  EXPECT_EQ(side(3, 14, 1), 0);
}

TEST(ChooseKernels, ReadsThePatchesOfThinGroupsInPlace) {
  const auto is_direct = [](const Ints& dilations) {
    return Marked(kIsDirect,
                  [](Graph& graph) { ChooseKernels(graph, {{"batch", 1}}, Precision::kFp32); },
                  {1, 32, 57, 57}, 32,
                  {{"group", int64_t{4}}, {"strides", Ints{2, 2}}, {"dilations", dilations}});
  };
  EXPECT_EQ(is_direct({2, 1}), 1);
  EXPECT_EQ(is_direct({1, 2}), 0);
}

// Whether each node of this operator is marked, in order.
std::vector<bool> StoredAsBf16(const Op& op, NodeId (*draw)(Sketch&)) {
  Sketch sketch(1);
  sketch.Output(draw(sketch));
  Graph graph = sketch.graph();
  FuseResidual(graph);
  StoreAsBf16(graph);
  std::vector<bool> marks;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].Is(op)) marks.push_back(graph[id].attributes.contains(kStoresBf16));
  }
  return marks;
}

TEST(StoreAsBf16, MarksWhatOnlyProductsRead) {
  using ::testing::ElementsAre;
  EXPECT_THAT(
      StoredAsBf16(kConv,
                   [](Sketch& s) { return s.Conv(s.Channels(s.Conv(Image(s), 8), 1, 5), 8); }),
      ElementsAre(true, false));
  EXPECT_THAT(
      StoredAsBf16(kConv, [](Sketch& s) { return s.Conv(s.BatchNorm(s.Conv(Image(s), 8)), 8); }),
      ElementsAre(false, false));
  EXPECT_THAT(
      StoredAsBf16(kConv, [](Sketch& s) { return s.Conv(Shared(s, s.Conv(Image(s), 8)), 8); }),
      ElementsAre(false, false));
}

TEST(StoreAsBf16, RoundsAShortcutOfImagesOnlyAFewTimes) {
  const std::vector<bool> marks = StoredAsBf16(kConv, [](Sketch& s) {
    NodeId x = Image(s);
    for (int block = 0; block < 30; ++block) x = s.Apply(kAdd, {s.Conv(x, 6), x});
    return x;
  });
  EXPECT_EQ(std::ranges::count(marks, true), 8);
}

TEST(StoreAsBf16, NeverRoundsTheResidualStreamOfATransformer) {
  EXPECT_THAT(StoredAsBf16(kMatMul,
                           [](Sketch& s) {
                             NodeId x = Linear(s);
                             for (int block = 0; block < 3; ++block)
                               x = s.Apply(kAdd, {s.Apply(kMatMul, {x, s.Weights({4, 4})}), x});
                             return x;
                           }),
              ::testing::Each(false));
}

TEST(MergeThinGroups, JoinsOnlyGroupsNarrowerThanAVector) {
  const auto merged = [](int64_t filters) {
    return Marked(kMergedGroups, MergeThinGroups, {1, 8, 5, 5}, filters, {{"group", int64_t{4}}});
  };
  EXPECT_EQ(merged(4), 4);
  EXPECT_EQ(merged(128), 0);
}

TEST(Concat, OfConvolutionsCopiesNothing) {
  for (const bool nested : {false, true}) {
    Sketch sketch(1);
    std::vector<NodeId> parts{sketch.Conv(Image(sketch), 5)};
    NodeId joined = parts[0];
    for (int layer = 0; layer < 3; ++layer) {
      parts.push_back(sketch.Conv(joined, 7, {3, 3}, {{"pads", Ints(4, 1)}}));
      joined = sketch.Apply(kConcat, nested ? std::vector{joined, parts.back()} : parts,
                            {{"axis", int64_t{1}}});
    }
    sketch.Output(sketch.Conv(joined, 4));
    EXPECT_LT(sketch.ErrorOf(sketch.graph(), {.threads = 3}), 5e-6);
    for (const OperatorProfile& profile :
         Program(sketch.graph(), sketch.sizes(), {}).Profile(sketch.inputs(), 1)) {
      EXPECT_NE(profile.op, "Concat");
    }
  }
}

TEST(PackWeights, LetsGoOfTheUnpackedOnes) {
  std::weak_ptr<std::byte> unpacked;
  Graph graph;
  {
    const Tensor weights = SeededFloats("weights", {5, 4});
    unpacked = weights.storage;
    graph.AddOutput("y", graph.Add(kMatMul, "product",
                                   {graph.AddInput("x", DType::kFloat32, {3, 5}),
                                    graph.AddConstant("w", weights)}));
  }
  EXPECT_EQ(PackWeights(graph, Precision::kFp32), 1);
  EXPECT_TRUE(unpacked.expired());
  EXPECT_EQ(PackWeights(graph, Precision::kFp32), 0);
}

}  // namespace
}  // namespace nightbench::engine
