// Values at which float32 kernels go wrong: NaN, long sums, and means that dwarf their deviation.
#include <cmath>

#include "engine/ops/ops.h"
#include "engine/verify/error.h"
#include "engine/verify/sketch.h"
#include "tests/engine/support.h"

namespace nightbench::engine {
namespace {

struct Operator {
  const char* name;
  NodeId (*apply)(Sketch&, NodeId);
};

void PrintTo(const Operator& op, std::ostream* out) { *out << op.name; }

template <const Op& kOp>
NodeId Unary(Sketch& s, NodeId x) {
  return s.Apply(kOp, {x});
}

template <const Op& kOp, int64_t kAxis>
NodeId Reduced(Sketch& s, NodeId x) {
  return s.Apply(kOp, {x, s.Integers({kAxis})});
}

template <const Op& kOp, int64_t kAxis>
NodeId Normalized(Sketch& s, NodeId x) {
  const Shape size{s.ShapeOf(x)[kAxis]};
  std::vector<NodeId> inputs{x, s.Weights(size), s.Weights(size)};
  if (&kOp == &kRMSNormalization) inputs.pop_back();
  return s.Apply(kOp, inputs, {{"num_groups", int64_t{2}}});
}

template <const Op& kOp>
NodeId Pooled(Sketch& s, NodeId x) {
  const Shape shape = s.ShapeOf(x);
  return s.Apply(kOp, {x}, {{"kernel_shape", Ints{shape[2] - 1, shape[3] - 1}}});
}

// A graph's input is planar, and what a convolution leaves has its channels last.
NodeId InputOf(Sketch& s, const Tensor& values, bool channels_last) {
  const NodeId x = s.Input(values);
  return channels_last ? s.Apply(kTranspose, {x}, {{"perm", Ints{0, 3, 1, 2}}}) : x;
}

const Operator kElementwise[] = {
    {"Relu", Unary<kRelu>},
    {"Clip", [](Sketch& s, NodeId x) { return s.Apply(kClip, {x, s.Float(-1), s.Float(1)}); }},
    {"Sigmoid", Unary<kSigmoid>},
    {"Swish", Unary<kSwish>},
    {"Tanh", Unary<kTanh>},
    {"LeakyRelu", Unary<kLeakyRelu>},
    {"HardSigmoid", Unary<kHardSigmoid>},
    {"HardSwish", Unary<kHardSwish>},
    {"Gelu", Unary<kGelu>},
    {"GeluTanh",
     [](Sketch& s, NodeId x) { return s.Apply(kGelu, {x}, {{"approximate", "tanh"}}); }},
    {"Erf", Unary<kErf>},
    {"Exp", Unary<kExp>},
    {"Sqrt", Unary<kSqrt>},
    {"FastLog", Unary<kFastLog>},
    {"Softmax", Unary<kSoftmax>},
    {"MaxPool", Pooled<kMaxPool>},
    {"ReduceMax", Reduced<kReduceMax, 3>},
    {"ReduceMin", Reduced<kReduceMin, 2>},
    {"BatchNorm", [](Sketch& s, NodeId x) { return s.BatchNorm(x); }},
};

const Operator kMeans[] = {
    {"GlobalAveragePool", Unary<kGlobalAveragePool>},
    {"AveragePool", Pooled<kAveragePool>},
    {"AdaptiveAveragePool",
     [](Sketch& s, NodeId x) {
       return s.Apply(kAdaptiveAveragePool, {x}, {{"output_size", Ints{1, 1}}});
     }},
    {"ReduceMeanOfRows", Reduced<kReduceMean, 3>},
    {"ReduceMeanOfColumns", Reduced<kReduceMean, 2>},
    {"ReduceSumOfColumns", Reduced<kReduceSum, 2>},
    {"RmsNorm", Normalized<kRMSNormalization, 3>},
};

const Operator kNorms[] = {
    {"InstanceNorm", Normalized<kInstanceNormalization, 1>},
    {"GroupNorm", Normalized<kGroupNormalization, 1>},
    {"LayerNorm", Normalized<kLayerNormalization, 3>},
};

constexpr Backend kBackends[] = {Backend::kEager, Backend::kCompiled};

class Nan : public ::testing::TestWithParam<Operator> {};

TEST_P(Nan, ComesOutWhereItDoesInFp64) {
  for (const bool channels_last : {false, true}) {
    const Tensor values = SeededFloats("values", {1, 16, 16, 16}, {4, 1});
    for (const int64_t i : {0, 700, 4095}) values.data<float>()[i] = NAN;
    Sketch sketch(1);
    sketch.Output(
        sketch.Apply(kIsNaN, {GetParam().apply(sketch, InputOf(sketch, values, channels_last))}));
    for (const Backend backend : kBackends)
      EXPECT_EQ(sketch.ErrorOf(sketch.graph(), {backend}), 0)
          << "backend " << static_cast<int>(backend);
  }
}

INSTANTIATE_TEST_SUITE_P(Elementwise, Nan, ::testing::ValuesIn(kElementwise),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Means, Nan, ::testing::ValuesIn(kMeans),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Norms, Nan, ::testing::ValuesIn(kNorms),
                         ::testing::PrintToStringParamName());

class LongSum : public ::testing::TestWithParam<Operator> {};

// Equal terms all round the same way, so their errors add up.
TEST_P(LongSum, KeepsItsDigits) {
  for (const Shape& shape : {Shape{1, 2, 224, 224}, Shape{1, 2, 2, 50000}, Shape{1, 2, 50000, 2}}) {
    for (const bool channels_last : {false, true}) {
      Sketch sketch(1);
      const Tensor values = SeededFloats(
          "values", channels_last ? Shape{1, shape[2], shape[3], 2} : shape, {0.1F, 0});
      sketch.Output(GetParam().apply(sketch, InputOf(sketch, values, channels_last)));
      for (const Backend backend : kBackends)
        EXPECT_LT(sketch.ErrorOf(sketch.graph(), {backend}), 5e-6)
            << "backend " << static_cast<int>(backend);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Means, LongSum, ::testing::ValuesIn(kMeans),
                         ::testing::PrintToStringParamName());

class LargeMean : public ::testing::TestWithParam<Operator> {};

// Float32 holds such a mean to 3e-5 of the deviation.
TEST_P(LargeMean, CostsANormNoMoreThanItsOwnRounding) {
  for (const bool channels_last : {false, true}) {
    Sketch sketch(1);
    const Tensor values = SeededFloats(
        "values", channels_last ? Shape{1, 64, 64, 16} : Shape{1, 16, 64, 64}, {1000, 1});
    sketch.Output(GetParam().apply(sketch, InputOf(sketch, values, channels_last)));
    for (const Backend backend : kBackends)
      EXPECT_LT(sketch.ErrorOf(sketch.graph(), {backend}), 3e-5)
          << "backend " << static_cast<int>(backend);
  }
}

INSTANTIATE_TEST_SUITE_P(Norms, LargeMean, ::testing::ValuesIn(kNorms),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace nightbench::engine
