#include <cmath>

#include "engine/ops/ops.h"
#include "engine/verify/error.h"
#include "engine/verify/selftest.h"
#include "kernels/base/cpu.h"
#include "kernels/gemm/strassen.h"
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
}

TEST_P(EveryTarget, SigmoidIsAccurateOverTheWholeRange) {
  std::vector<float> inputs{-1e30F, 1e30F};
  for (int i = -9000; i <= 9000; ++i) inputs.push_back(i / 100.0F);
  const std::vector<float> outputs = Activated({Activation::Function::kSigmoid}, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const double exact = 1 / (1 + std::exp(-static_cast<double>(inputs[i])));
    ASSERT_NEAR(outputs[i], exact, exact * (8e-7 + 8e-8 * std::abs(inputs[i])) + 1e-36)
        << inputs[i];
  }
}

// Far below the sizes at which it pays, so that every way of cutting a product is met.
TEST_P(EveryTarget, StrassenAgreesWithGemm) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Sketch s(seed);
    const int64_t rows = s.Pick(1, 80);
    const int64_t columns = s.Pick(1, seed % 4 == 0 ? 2300 : 200);
    const int64_t depth = 4 * s.Pick(1, seed % 4 == 1 ? 600 : 90);
    const kernels::PackedLayout layout(depth, columns, s.Flip());
    const Tensor a = SeededFloats("a", {rows, depth});
    const Tensor b = SeededFloats("b", {depth, columns});
    const Tensor addend = SeededFloats("addend", {rows + 1, columns});
    const Storage packed = AllocateStorage(layout.bytes());
    const Storage scratch = AllocateStorage(kernels::StrassenScratchBytes());
    kernels::PackMatrix(layout, {b.data<float>(), columns, 1}, packed.get());

    const Tensor wanted = Tensor::Allocate(DType::kFloat32, {rows, columns});
    const Tensor result = SeededFloats("stale", {rows, columns});
    kernels::Product product{{a.data<float>(), depth},
                             packed.get(),
                             {wanted.data<float>(), columns},
                             rows,
                             {0, columns},
                             depth};
    if (s.Flip()) product.bias = addend.data<float>() + rows * columns;
    if (s.Flip()) product.addend = {addend.data<float>(), product.addend_columns = columns};
    if (s.Flip()) product.activation.low = -1;
    kernels::Gemm(layout, product);
    product.c.data = result.data<float>();
    kernels::Strassen(layout, product, static_cast<int>(s.Pick(1, 2)), scratch.get());
    EXPECT_LT(RelativeError({{"c", result}}, NamedTensors{{"c", wanted}}), 3e-6) << seed;
  }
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

// With operands that differ from 1 by less than bf16 can tell, an AMP product is exactly its depth.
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
      EXPECT_THAT(Array::Of(outputs.begin()->second).values, ::testing::Each(depth));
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
