#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "engine/ops/ops.h"
#include "engine/plan/arena.h"
#include "engine/program/slicing.h"
#include "engine/verify/error.h"
#include "engine/verify/sketch.h"
#include "tests/engine/support.h"

namespace nightbench::engine {
namespace {

using ::testing::AllOf;
using testing::FailsWith;

int64_t Between(int64_t low, int64_t high) {
  return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
}

TEST(Dim, EqualSizesCompareEqualHoweverTheyWereReached) {
  const Dim a = Dim::Symbol("a");
  const Dim b = Dim::Symbol("ab");
  EXPECT_EQ((a + 1) * (b - 2), a * b + b - a * 2 - 2);
  EXPECT_EQ((a + 2 - 3) / 1 + 1, a);
  EXPECT_EQ((a + 2 - 3) / 2 + 1, (a + 4 - 5) / 2 + 1);
  EXPECT_EQ(a * (b + 1) * 512 / (a * (b + 1)), 512);
  EXPECT_NE(a / 2 * 2, a);
  EXPECT_TRUE(((a + 1) / 2).Mentions("a"));
  EXPECT_FALSE(b.Mentions("a"));
  EXPECT_EQ(Dim(-3) / 2, -2);
}

RC_GTEST_PROP(Layout, AReshapeWithoutACopyKeepsEveryElementInPlace, ()) {
  const Shape shape{Between(1, 4), Between(1, 6), Between(1, 4), Between(1, 6)};
  Order order = RowMajor(4);
  std::swap(order[Between(0, 3)], order[Between(0, 3)]);
  const Layout layout = Layout::Dense(shape, order, Between(1, 2));
  Shape target;
  for (int64_t left = layout.elements(); left > 1;) {
    if (const int64_t size = Between(1, left); left % size == 0) left /= target.emplace_back(size);
  }
  const std::optional<Layout> reshaped = layout.Reshaped(target);
  RC_ASSERT(reshaped || !layout.IsDense(RowMajor(4)));
  for (int64_t i = 0; reshaped && i < layout.elements(); ++i) {
    RC_ASSERT(reshaped->OffsetOf(i, reshaped->rank()) == layout.OffsetOf(i, 4));
  }
}

RC_GTEST_PROP(Arena, BuffersThatAreAliveTogetherNeverOverlap, ()) {
  std::vector<Buffer> buffers(Between(1, 30));
  for (Buffer& buffer : buffers) {
    buffer.bytes = Between(1, 1000);
    buffer.lifetime.begin = Between(0, 20);
    buffer.lifetime.end = buffer.lifetime.begin + Between(1, 6);
  }
  const int64_t size = PlaceInArena(buffers);
  for (const Buffer& a : buffers) {
    RC_ASSERT(a.offset + a.bytes <= size);
    for (const Buffer& b : buffers) {
      RC_ASSERT(&a == &b || a.lifetime.end <= b.lifetime.begin ||
                b.lifetime.end <= a.lifetime.begin || a.offset + a.bytes <= b.offset ||
                b.offset + b.bytes <= a.offset);
    }
  }
}

TEST(Arena, AChainNeedsRoomForTwoOfItsTensors) {
  Sketch sketch(1);
  NodeId x = sketch.Input({1, 1024});
  for (int i = 0; i < 20; ++i) x = sketch.Apply(kSigmoid, {x});
  sketch.Output(x);
  WeightCache cache;
  EXPECT_EQ(MakePlan(sketch.graph(), sketch.sizes(), {}, cache).arena_bytes, 2 * 4096);
}

RC_GTEST_PROP(Grid, CoversAProductOnceAndEvenlyOnAnyNumberOfThreads, ()) {
  const int64_t rows = Between(196, 4000);
  const int64_t columns = Between(256, 4000);
  const int64_t threads = Between(1, 64);
  const Grid grid({rows, 6}, {columns, 16}, threads);
  int64_t total = 0;
  int64_t busiest = 0;
  for (int64_t index = 0; index < threads; ++index) {
    const int64_t area =
        grid.RowsOf({index, threads}).size() * grid.ColumnsOf({index, threads}).size();
    total += area;
    busiest = std::max(busiest, area);
  }
  RC_ASSERT(total == rows * columns);
  RC_ASSERT(busiest * threads <= total * 3 / 2);
}

RC_GTEST_PROP(Slicing, GivesEveryThreadTheSameNumberOfSamples, ()) {
  const int64_t batch = Between(1, 300);
  const auto threads = static_cast<int>(Between(1, 64));
  const int64_t most = Between(1, 9);
  int64_t total = 0;
  for (const Slices& slices : SliceBatch(batch, threads, most)) {
    total += slices.samples * slices.count;
    RC_ASSERT((slices.threads == 1 ? slices.count % threads == 0 && slices.samples <= most
                                   : slices.count == 1 && slices.samples <= most * threads));
  }
  RC_ASSERT(total == batch);
}

TEST(Slicing, ReadsLargeWeightsOnceForASmallUnevenBatch) {
  EXPECT_EQ(SliceBatch(3, 2, 15), (std::vector<Slices>{{3, 1, 2}}));
  EXPECT_EQ(SliceBatch(3, 2, 1), (std::vector<Slices>{{1, 2, 1}, {1, 1, 2}}));
}

TEST(Slicing, NeverCutsABatchWhoseSamplesInteract) {
  const std::vector<NodeId (*)(Sketch&, NodeId)> mixers = {
      [](Sketch& s, NodeId x) { return s.Apply(kSoftmax, {x}, {{"axis", int64_t{-2}}}); },
      [](Sketch& s, NodeId x) { return s.Apply(kConcat, {x, x}, {{"axis", int64_t{0}}}); },
      [](Sketch& s, NodeId x) {
        return s.Apply(kMatMul, {s.Apply(kMatMul, {x, s.Apply(kTranspose, {x})}), x});
      },
      [](Sketch& s, NodeId x) {
        return s.Apply(kGather, {x, s.Input(SeededIndexes("rows", {4}, 4))});
      },
      [](Sketch& s, NodeId x) {
        return s.Apply(kSlice, {x, s.Integers({-1}), s.Integers({INT64_MIN}), s.Integers({0}),
                                s.Integers({-1})});
      },
      [](Sketch& s, NodeId x) {
        const NodeId batch = s.Apply(kGather, {s.Apply(kShape, {x}), s.Integer(0)});
        return s.Apply(kGather,
                       {s.Weights({9, 3}), s.Apply(kRange, {s.Integer(0), batch, s.Integer(1)})});
      }};
  for (const auto mix : mixers) {
    Sketch sketch(1);
    sketch.Output(mix(sketch, sketch.Input({4, 3})));
    EXPECT_FALSE(SamplesAreIndependent(sketch.graph()));
    EXPECT_LT(sketch.ErrorOf(sketch.graph(), {.dynamic = true, .threads = 2}), 1e-6);
  }
  Sketch plain(1);
  plain.Output(
      plain.Apply(kSoftmax, {plain.Apply(kMatMul, {plain.Input({4, 3}), plain.Weights({3, 5})})}));
  EXPECT_TRUE(SamplesAreIndependent(plain.graph()));
}

TEST(Graph, ErrorsNameTheNodeAndItsShapes) {
  Graph graph;
  const NodeId x = graph.AddInput("x", DType::kFloat32, {Dim::Symbol("batch"), 5});
  const NodeId w = graph.AddConstant("w", SeededFloats("w", {4, 3}));
  EXPECT_THAT(
      [&] { graph.Add(kMatMul, "head.fc", {x, w}); },
      FailsWith(
          "MatMul node head.fc with input shapes [batch, 5], [4, 3]: sizes 5 and 4 must be equal"));
}

TEST(Dynamic, AGraphThatFixesADimensionIsRefusedByNameButRunsStatically) {
  Sketch sketch(1);
  const NodeId reshape = sketch.Apply(kReshape, {sketch.Input({4, 6}), sketch.Integers({4, 2, 3})});
  sketch.Output(sketch.Apply(kRelu, {reshape}));
  for (const Backend backend : {Backend::kEager, Backend::kCompiled, Backend::kOneDnn}) {
    EXPECT_THAT(
        [&] { Program(sketch.graph(), sketch.sizes(), {.backend = backend, .dynamic = true}); },
        AllOf(FailsWith<DynamicSpecialized>(sketch.graph()[reshape].name),
              FailsWith<DynamicSpecialized>("batch")));
    EXPECT_EQ(sketch.ErrorOf(sketch.graph(), {.backend = backend, .threads = 2}), 0);
  }
}

TEST(Dynamic, OneCompileServesEverySizeAndAStaticOneOnlyItsOwn) {
  Graph graph;
  const NodeId image = graph.AddInput("x", DType::kFloat32,
                                      {Dim::Symbol("n"), 3, Dim::Symbol("h"), Dim::Symbol("w")});
  const NodeId weights = graph.AddConstant("w", SeededFloats("w", {10, 3, 3, 3}));
  graph.AddOutput("y", graph.Add(kConv, "conv", {image, weights}, {{"strides", Ints{2, 2}}}));
  const Sizes nominal{{"n", 2}, {"h", 8}, {"w", 8}};
  for (const Backend backend : {Backend::kEager, Backend::kCompiled, Backend::kOneDnn}) {
    Program program(graph, nominal, {.backend = backend, .dynamic = true, .threads = 2});
    for (const Shape& shape :
         {Shape{2, 3, 8, 8}, Shape{5, 3, 31, 4}, Shape{1, 3, 3, 3}, Shape{2, 3, 8, 8}}) {
      const NamedTensors inputs{{"x", SeededFloats("x", shape)}};
      EXPECT_LT(RelativeError(program.Run(inputs), Interpret(graph, inputs)), 1e-6);
    }
    const NamedTensors tiny{{"x", SeededFloats("x", {1, 3, 2, 9})}};
    EXPECT_THAT([&] { program.Run(tiny); }, FailsWith("smaller than the kernel"));
    EXPECT_THAT([&] { Program(graph, nominal, {.backend = backend}).Run(tiny); },
                FailsWith("input x is float32 [1, 3, 2, 9]"));
  }
}

TEST(Gather, ChecksEveryIndexOnEveryCall) {
  for (const int64_t bad : {int64_t{10}, int64_t{-11}, INT64_MAX, INT64_MIN}) {
    for (const int threads : {1, 2, 4}) {
      Sketch sketch(1);
      const Tensor tokens = SeededIndexes("tokens", {3, 50}, 10);
      sketch.Output(sketch.Apply(kGather, {sketch.Weights({10, 8}), sketch.Input(tokens)}));
      for (const Backend backend : {Backend::kEager, Backend::kCompiled}) {
        Program program(sketch.graph(), sketch.sizes(), {.backend = backend, .threads = threads});
        tokens.data<int64_t>()[149] = 9;
        program.Run(sketch.inputs());
        tokens.data<int64_t>()[149] = bad;
        EXPECT_THAT([&] { program.Run(sketch.inputs()); },
                    FailsWith(std::to_string(bad) + " is outside a table of 10"));
      }
    }
  }
}

TEST(Slicing, LeavesWholeABatchThatIsShiftedOrGatheredByRow) {
  const auto picks = [](Sketch& s) { return s.Input(SeededIndexes("picks", {4, 3}, 3)); };
  const std::function<NodeId(Sketch&)> mixers[] = {
      [](Sketch& s) { return s.Apply(kPad, {s.Input({4, 3}), s.Integers({-1, 0, 1, 0})}); },
      [&](Sketch& s) { return s.Apply(kGatherElements, {s.Input({4, 3}), picks(s)}); },
      [&](Sketch& s) {
        return s.Apply(kGatherElements, {s.Weights({9, 3}), picks(s)}, {{"axis", int64_t{1}}});
      },
  };
  for (const auto& mix : mixers) {
    Sketch sketch(1);
    sketch.Output(mix(sketch));
    EXPECT_FALSE(SamplesAreIndependent(sketch.graph()));
    EXPECT_EQ(sketch.ErrorOf(sketch.graph(), {.dynamic = true, .threads = 2}), 0);
  }
}

}  // namespace
}  // namespace nightbench::engine
