#include <bit>
#include <cmath>
#include <cstring>

#include "engine/ops/ops.h"
#include "engine/verify/error.h"
#include "engine/verify/selftest.h"
#include "kernels/base/cpu.h"
#include "kernels/prepared/method.h"
#include "kernels/prepared/scale.h"
#include "kernels/rows/elementwise.h"
#include "tests/engine/support.h"

namespace nightbench::engine {
namespace {

using kernels::Activation;

class EveryTrial : public ::testing::TestWithParam<size_t> {};

TEST_P(EveryTrial, MatchesFp64OnEveryTargetAndBackend) {
  for (const TrialResult& result : RunTrial(Trials()[GetParam()], 30)) {
    EXPECT_LT(result.error, result.limit)
        << result.name << " on " << result.target << ", seed " << result.worst_seed;
  }
}

INSTANTIATE_TEST_SUITE_P(Kernels, EveryTrial, ::testing::Range<size_t>(0, Trials().size()),
                         [](const auto& param) { return std::string(Trials()[param.param].name); });

class EveryTarget : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (std::ranges::count(kernels::AvailableTargets(), GetParam()) == 0) {
      GTEST_SKIP() << "this CPU has no " << GetParam();
    }
    target_.emplace(GetParam());
  }

  template <class Kernel>
  static std::vector<float> Map(const std::vector<float>& values, Kernel kernel) {
    const Tensor row = Tensor::Of({std::ssize(values)}, values);
    const kernels::Rows<float> rows{row.data<float>(), 0};
    kernel(rows, rows, 1, row.elements());
    return {rows.data, rows.data + values.size()};
  }

  static std::vector<float> Activated(const Activation& activation,
                                      const std::vector<float>& values) {
    return Map(values, [&](auto... rows) { kernels::Activate(activation, rows...); });
  }

 private:
  std::optional<kernels::ScopedTarget> target_;
};

TEST_P(EveryTarget, IsWhatKernelsDispatchTo) { EXPECT_EQ(kernels::TargetName(), GetParam()); }

TEST_P(EveryTarget, RoundsToTheNearestBf16WithTiesToEven) {
  const auto round = [](auto... rows) { kernels::ApplyAffine({.round_to_bf16 = true}, rows...); };
  EXPECT_THAT(
      Map({0x1.01p0F, 0x1.03p0F, 0x1.0101p0F, -0x1.00ffp0F, 0x1.ffp0F, kernels::kInfinity, NAN},
          round),
      ::testing::ElementsAre(1, 0x1.04p0F, 0x1.02p0F, -1, 2, kernels::kInfinity,
                             ::testing::IsNan()));
  EXPECT_THAT(Map({std::bit_cast<float>(0x7FFFFFFF), std::bit_cast<float>(0xFFFFFFFF),
                   std::bit_cast<float>(0x7F800001)},
                  round),
              ::testing::Each(::testing::IsNan()));
}

TEST_P(EveryTarget, SigmoidIsAccurateOverTheWholeRange) {
  std::vector<float> inputs{-1e30F, 1e30F};
  for (int i = -9000; i <= 9000; ++i) inputs.push_back(i / 100.0F);
  const std::vector<float> outputs = Activated({Activation::Function::kSigmoid}, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const double exact = 1 / (1 + std::exp(-static_cast<double>(inputs[i])));
    ASSERT_NEAR(outputs[i], exact,
                exact * (8e-7 + 8e-8 * std::min(90.0F, std::abs(inputs[i]))) + 1e-36)
        << inputs[i];
  }
}

constexpr kernels::Method kMethods[] = {
    {true, false, false}, {true, true, false}, {true, false, true}, {true, true, true}};

// What a method makes of `product`, whose b and c are still to be set.
Tensor ProductBy(kernels::Method method, kernels::Product product, const Tensor& b, bool bf16) {
  const kernels::PackedLayout layout(b.shape()[0], b.shape()[1], bf16, method.prepares);
  const Storage packed = AllocateStorage(layout.bytes());
  kernels::PackMatrix(layout, {b.data<float>(), layout.columns(), 1}, packed.get());
  kernels::ScaleMatrix(layout, packed.get());
  Tensor c = SeededFloats("stale", {product.rows, product.columns.size()});
  product.b = packed.get();
  product.c = {c.data<float>(), product.columns.size()};
  const int64_t bytes = method.ScratchBytes();
  const Storage scratch = AllocateStorage(2 * bytes);
  const std::span beyond(scratch.get() + bytes, bytes);
  std::memset(scratch.get(), 0xFF, 2 * bytes);
  method.Multiply(layout, product, scratch.get());
  EXPECT_EQ(std::memcmp(beyond.data(), std::string(bytes, '\xFF').data(), bytes), 0);
  return c;
}

// Far below the sizes at which they pay, so that every way of cutting a product is met.
TEST_P(EveryTarget, MethodsAgreeWithGemm) {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    Sketch s(seed);
    const int64_t rows = s.Pick(1, seed % 10 == 2 ? 700 : 40);
    const int64_t columns = s.Pick(1, seed % 10 == 0 ? 2300 : 120);
    const int64_t depth = s.Pick(1, seed % 5 == 1 ? 1700 : seed % 5 == 2 ? 1000 : 70);
    const Tensor a = SeededFloats("a", {rows, depth});
    const Tensor b = SeededFloats("b", {depth, columns});
    const Tensor addend = SeededFloats("addend", {rows + 1, columns}, {3, 1});
    kernels::Product product{
        .a = {a.data<float>(), depth}, .rows = rows, .columns = {0, columns}, .depth = depth};
    const int64_t panel = 2 * kernels::VectorLanes();
    if (s.Pick(0, 3) == 0) product.columns.begin = s.Pick(0, (columns - 1) / panel) * panel;
    if (s.Pick(0, 3) == 0) product.first_depth = s.Pick(0, (product.depth = s.Pick(1, depth)) - 1);
    if (s.Flip()) product.bias = addend.data<float>() + rows * columns;
    if (s.Flip()) {
      product.addend = {addend.data<float>(), columns};
      product.addend_columns = s.Flip() ? columns : s.Pick(1, columns);
    }
    if (s.Flip()) product.activation.low = -1;
    if (s.Flip()) product.activation.function = Activation::Function::kSwish;
    const bool bf16 = s.Flip();
    const NamedTensors wanted{{"c", ProductBy({}, product, b, bf16)}};
    for (const kernels::Method& method : kMethods) {
      EXPECT_LT(RelativeError({{"c", ProductBy(method, product, b, bf16)}}, wanted), 3e-6)
          << method.Name() << ", seed " << seed;
    }
  }
}

// The last block of weights is one piece, and deeper than the two halves of the first.
TEST_P(EveryTarget, MethodsMakeRoomForTheDeepestPiece) {
  const int64_t rows = kernels::CacheBytes() / 1400;
  const Tensor a = SeededFloats("a", {rows, 650});
  const Tensor b = SeededFloats("b", {650, 16});
  const kernels::Product product{
      .a = {a.data<float>(), 650}, .rows = rows, .columns = {0, 16}, .depth = 650};
  EXPECT_LT(RelativeError({{"c", ProductBy({true, true}, product, b, false)}},
                          NamedTensors{{"c", ProductBy({}, product, b, false)}}),
            3e-6);
}

// Trained models have channels that are a millionfold apart, and weights that make up for it.
TEST_P(EveryTarget, MethodsLoseNothingToUnevenMagnitudes) {
  constexpr int64_t kRows = 20;
  constexpr int64_t kSide = 256;
  for (const float overall : {1e-20F, 1.0F, 1e20F}) {
    const Tensor a = SeededFloats("a", {kRows, kSide}, {1, 1});
    const Tensor b = SeededFloats("b", {kSide, kSide});
    const auto magnitude = [](int64_t index) { return std::pow(10.0F, index % 7 - 3.0F); };
    for (int64_t i = 0; i < a.elements(); ++i) a.data<float>()[i] *= overall * magnitude(i % kSide);
    for (int64_t i = 0; i < b.elements(); ++i)
      b.data<float>()[i] *= magnitude(i % kSide) / magnitude(i / kSide);
    const auto evened = [&](kernels::Method method) {
      const Tensor c = ProductBy(
          method,
          {.a = {a.data<float>(), kSide}, .rows = kRows, .columns = {0, kSide}, .depth = kSide}, b,
          false);
      for (int64_t i = 0; i < c.elements(); ++i) c.data<float>()[i] /= magnitude(i % kSide);
      return NamedTensors{{"c", c}};
    };
    for (const kernels::Method& method : kMethods)
      EXPECT_LT(RelativeError(evened(method), evened({})), 3e-6) << method.Name() << overall;
  }
}

TEST_P(EveryTarget, LogIsRightAtItsEnds) {
  using ::testing::FloatEq;
  using ::testing::IsNan;
  EXPECT_THAT(Activated({Activation::Function::kLog}, {0, 1, 1e-40F, 3e38F, INFINITY, -1, NAN}),
              ::testing::ElementsAre(-INFINITY, 0, FloatEq(std::log(1e-40F)),
                                     FloatEq(std::log(3e38F)), INFINITY, IsNan(), IsNan()));
}

TEST_P(EveryTarget, ActivationsDoNotHideNan) {
  for (const Activation& activation :
       {Activation{.low = 0, .high = 6}, Activation{Activation::Function::kSwish},
        Activation{Activation::Function::kSigmoid}}) {
    EXPECT_THAT(Activated(activation, {NAN}), ::testing::ElementsAre(::testing::IsNan()));
  }
}

INSTANTIATE_TEST_SUITE_P(Kernels, EveryTarget, ::testing::Values("SSE2", "AVX2", "AVX3", "NEON"),
                         [](const auto& param) { return param.param; });

std::string ImplementationOf(const std::function<NodeId(Sketch&)>& draw) {
  Sketch sketch(1);
  sketch.Output(draw(sketch));
  const std::string name =
      Program(sketch.graph(), sketch.sizes(), {}).Profile(sketch.inputs(), 1).back().implementation;
  return name.substr(name.rfind(':') + 1);
}

TEST(Products, SaveMultipliesOnlyWhereThatPays) {
  const auto of_size = [](int64_t rows, int64_t columns, int64_t depth) {
    return ImplementationOf([&](Sketch& s) {
      return s.Apply(kMatMul, {s.Input({1, rows, depth}), s.Weights({depth, columns})});
    });
  };
  const std::string paired = kernels::HasSpareAdders() ? "paired_" : "";
  EXPECT_EQ(of_size(400, 400, 400), paired + "strassen");
  EXPECT_EQ(of_size(50, 400, 400), paired + "gemm");
  EXPECT_EQ(of_size(4, 400, 400), "gemm");
  EXPECT_EQ(of_size(400, 32, 400), "gemm");
  EXPECT_EQ(of_size(400, 400, 32), "gemm");
}

NodeId AttendWith(Sketch& s, NodeId queries, NodeId keys, float bias_ahead) {
  const int64_t length = s.ShapeOf(queries)[1];
  std::vector<float> bias(length * length);
  for (int64_t i = 0; i < std::ssize(bias); ++i) bias[i] = i % length > i / length ? bias_ahead : 0;
  const NodeId scores = s.Apply(
      kAdd, {s.Apply(kMatMul, {queries, keys}), s.Constant(Tensor::Of({length, length}, bias))});
  return s.Apply(kMatMul, {s.Apply(kSoftmax, {scores}), s.Input({1, length, 8})});
}

TEST(Attention, SkipsOnlyWhatIsMasked) {
  const auto with_bias = [](float ahead) {
    return ImplementationOf(
        [&](Sketch& s) { return AttendWith(s, s.Input({1, 20, 8}), s.Input({1, 8, 20}), ahead); });
  };
  EXPECT_EQ(with_bias(-INFINITY), "causal_attention");
  EXPECT_EQ(with_bias(-5), "attention");
}

TEST(Attention, LosesNothingToAChannelOfKeysThatDwarfsTheRest) {
  const Tensor queries = SeededFloats("queries", {1, 40, 32}, {0, 0.5F});
  const Tensor keys = SeededFloats("keys", {1, 32, 40}, {0, 0.5F});
  for (int64_t i = 0; i < 40; ++i) {
    queries.data<float>()[32 * i] *= 1e-4F;
    keys.data<float>()[i] *= 1e4F;
  }
  Sketch sketch(1);
  sketch.Output(AttendWith(sketch, sketch.Input(queries), sketch.Input(keys), 0));
  EXPECT_LT(sketch.ErrorOf(sketch.graph(), {}), 5e-6);
}

// T5 takes the floor of a multiple of it.
TEST(Log, IsTheStandardLibrarysToTheLastBit) {
  std::vector<float> values;
  for (int distance = 1; distance <= 1024; ++distance) values.push_back(distance / 8.0F);
  Sketch sketch(1);
  sketch.Output(sketch.Apply(kLog, {sketch.Input(Tensor::Of({1, std::ssize(values)}, values))}));
  for (float& value : values) value = std::log(value);
  for (const Backend backend : {Backend::kEager, Backend::kCompiled, Backend::kOneDnn}) {
    const NamedTensors logs =
        Program(sketch.graph(), sketch.sizes(), {backend}).Run(sketch.inputs());
    EXPECT_THAT(Array::Of(logs.begin()->second).values, ::testing::ElementsAreArray(values));
  }
}

TEST(MaxPool, DoesNotHideNan) {
  Sketch sketch(1);
  const NodeId image = sketch.Input(Tensor::Of<float>({1, 1, 2, 2}, {1, NAN, 2, 3}));
  sketch.Output(sketch.Apply(kMaxPool, {image}, {{"kernel_shape", Ints{2, 2}}}));
  const NamedTensors outputs = Program(sketch.graph(), sketch.sizes(), {}).Run(sketch.inputs());
  EXPECT_THAT(outputs.begin()->second.At<float>(0), ::testing::IsNan());
}

// With operands that differ from 1 by less than bf16 can tell, an AMP product is its depth.
TEST(Amp, RoundsBothOperandsOnEveryBackend) {
  const Distribution nearly_one{1.001F, 0.0005F};
  const std::vector<std::pair<double, NodeId (*)(Sketch&, Distribution)>> products = {
      {40,
       [](Sketch& s, Distribution d) {
         return s.Apply(kMatMul, {s.Input({3, 40}, d), s.Weights({40, 9}, d)});
       }},
      {40,
       [](Sketch& s, Distribution d) {
         return s.Apply(kMatMul, {s.Input({2, 3, 40}, d), s.Input({2, 40, 9}, d)});
       }},
      {45,
       [](Sketch& s, Distribution d) {
         return s.Apply(kConv, {s.Input({2, 5, 9, 9}, d), s.Weights({7, 5, 3, 3}, d)});
       }},
      {400,
       [](Sketch& s, Distribution d) {
         return s.Apply(kMatMul, {s.Input({1, 400, 400}, d), s.Weights({400, 400}, d)});
       }},
      {144,
       [](Sketch& s, Distribution d) {
         return s.Apply(kConv, {s.Input({1, 16, 14, 14}, d), s.Weights({16, 16, 3, 3}, d)});
       }},
      {5,
       [](Sketch& s, Distribution d) {
         return s.Apply(kConvTranspose, {s.Input({1, 5, 4, 4}, d), s.Weights({5, 7, 2, 2}, d)},
                        {{"strides", Ints{2, 2}}});
       }},
      {45,
       [](Sketch& s, Distribution d) {
         const NodeId wide =
             s.Apply(kConv, {s.Input({1, 5, 9, 9}, d), s.Weights({20, 5, 1, 1}, d)});
         return s.Apply(kConv, {wide, s.Weights({20, 1, 3, 3}, d)}, {{"group", int64_t{20}}});
       }},
      {1,
       [](Sketch& s, Distribution d) {
         const NodeId scores = s.Apply(kMatMul, {s.Input({1, 9, 4}, d), s.Input({1, 4, 8}, d)});
         return s.Apply(kMatMul, {s.Apply(kSoftmax, {scores}), s.Input({1, 8, 5}, d)});
       }},
      {9, [](Sketch& s, Distribution d) {
         return s.Apply(kConv, {s.Input({2, 5, 9, 9}, d), s.Weights({5, 1, 3, 3}, d)},
                        {{"group", int64_t{5}}});
       }}};
  for (const auto& [depth, draw] : products) {
    Sketch sketch(1);
    sketch.Output(draw(sketch, nearly_one));
    for (const Backend backend : {Backend::kEager, Backend::kCompiled, Backend::kOneDnn}) {
      const NamedTensors outputs =
          Program(sketch.graph(), sketch.sizes(), {backend, true}).Run(sketch.inputs());
      EXPECT_THAT(Array::Of(outputs.begin()->second).values,
                  ::testing::Each(::testing::DoubleNear(depth, 1e-5 * depth)));
    }
  }
}

TEST(Amp, UsesBf16HardwareThroughOneDnn) {
  if (AmpMode() != Bf16::kNative) GTEST_SKIP() << "this CPU has no bf16 instructions";
  Sketch sketch(1);
  sketch.Output(sketch.Conv(sketch.Input({1, 32, 8, 8}), 32));
  Program program(sketch.graph(), sketch.sizes(), {.amp = true});
  EXPECT_THAT(program.Profile(sketch.inputs(), 1).front().implementation,
              ::testing::StartsWith("onednn:"));
}

TEST(RelativeError, IsRmseOverRmsAndFailsWhatIsNotFinite) {
  const auto error = [](const std::vector<float>& result, const std::vector<float>& reference) {
    return RelativeError({{"y", Tensor::Of({std::ssize(result)}, result)}},
                         NamedTensors{{"y", Tensor::Of({std::ssize(reference)}, reference)}});
  };
  EXPECT_NEAR(error({3e-20F, 4.5e-20F}, {3e-20F, 4e-20F}), 0.1, 1e-6);
  EXPECT_EQ(error({0, 0}, {0, 0}), 0);
  EXPECT_NEAR(error({-INFINITY, 1.5F}, {-INFINITY, 1}), 0.5, 1e-6);
  for (const double failed : {error({NAN, 1}, {1, 1}), error({NAN}, {NAN}), error({1}, {0}),
                              error({1}, {1, 1}), error({INFINITY}, {INFINITY})}) {
    EXPECT_EQ(failed, INFINITY);
  }
}

}  // namespace
}  // namespace nightbench::engine
