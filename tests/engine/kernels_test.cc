#include <bit>
#include <cmath>
#include <cstring>

#include "engine/ops/ops.h"
#include "engine/verify/error.h"
#include "engine/verify/selftest.h"
#include "kernels/base/cpu.h"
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
  const auto round = [](auto... rows) {
    kernels::ApplyAffine({.rounding = Precision::kBf16}, rows...);
  };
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

INSTANTIATE_TEST_SUITE_P(Kernels, EveryTarget,
                         ::testing::Values("SSE2", "AVX2", "AVX3", "AVX3_ZEN4", "NEON",
                                           "NEON_BF16"),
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
  EXPECT_EQ(with_bias(-INFINITY), "causal_attention+gemm");
  EXPECT_EQ(with_bias(-5), "attention+gemm");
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
          Program(sketch.graph(), sketch.sizes(), {backend, Precision::kBf16}).Run(sketch.inputs());
      EXPECT_THAT(Array::Of(outputs.begin()->second).values,
                  ::testing::Each(::testing::DoubleNear(depth, 1e-5 * depth)));
    }
  }
}

TEST(Amp, KeepsOurKernelsAndFusions) {
  Sketch sketch(1);
  const NodeId wide = sketch.Apply(kSwish, {sketch.Conv(sketch.Input({1, 32, 8, 8}), 64)});
  sketch.Output(sketch.Conv(wide, 64, {3, 3}, {{"group", int64_t{64}}}));
  Program program(sketch.graph(), sketch.sizes(), {.precision = Precision::kBf16});
  EXPECT_THAT(program.Profile(sketch.inputs(), 1).front().implementation,
              ::testing::MatchesRegex("highway:.*:(bf16|widened|onednn).*gemm\\+depthwise"));
}

TEST(RelativeError, IsThatOfTheWorstSample) {
  const auto error = [](int64_t size, const std::vector<float>& results,
                        const std::vector<float>& references) {
    const auto repeated = [&](const std::vector<float>& samples) {
      std::vector<float> values;
      for (const float value : samples) values.insert(values.end(), size, value);
      return NamedTensors{{"y", Tensor::Of({std::ssize(samples), size}, values)}};
    };
    return RelativeError(repeated(results), repeated(references));
  };
  EXPECT_NEAR(error(100, {1e7F, 1.5F, 1}, {1e7F, 1, 1}), 0.5, 1e-6);
  EXPECT_NEAR(error(1, {1e7F, 1.5F}, {1e7F, 1}), 0.5, 1e-6);
  EXPECT_NEAR(error(100, {0.15F, 1, 1}, {0.1F, 1, 1}), 0.5, 1e-6);
  // One logit near zero, and a sample that a ReLU has all but emptied.
  EXPECT_NEAR(error(1, {2e-6F, 1, 1}, {1e-6F, 1, 1}), 1e-6, 1e-9);
  EXPECT_NEAR(error(100, {1e-7F, 1, 1}, {0, 1, 1}), 1e-5, 1e-9);
}

TEST(RelativeError, IsRmseOverRmsAndFailsWhatIsNotFinite) {
  const auto error = [](const std::vector<float>& result, const std::vector<float>& reference) {
    return RelativeError({{"y", Tensor::Of({1, std::ssize(result)}, result)}},
                         NamedTensors{{"y", Tensor::Of({1, std::ssize(reference)}, reference)}});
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
