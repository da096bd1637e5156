// No result depends on another sample, or on values that the graph throws away.
#include <cmath>
#include <cstring>

#include "engine/ops/ops.h"
#include "engine/program/slicing.h"
#include "engine/verify/error.h"
#include "engine/verify/trials.h"
#include "kernels/base/cpu.h"
#include "kernels/gemm/select.h"
#include "tests/engine/support.h"

namespace nightbench::engine {
namespace {

constexpr float kPoisons[] = {1e7F, INFINITY, NAN};

// Runs `check` with each microkernel of each target, in that microkernel's precision.
void ForEachMicrokernel(const std::function<void(Precision)>& check) {
  for (const std::string& target : kernels::AvailableTargets()) {
    const kernels::ScopedTarget scope(target);
    for (const kernels::Microkernel& kernel : kernels::Microkernels()) {
      if (!kernel.runs) continue;
      SCOPED_TRACE(target + " " + std::string(kernel.name));
      const kernels::ScopedMicrokernel forced(&kernel,
                                              kernel.precision == Precision::kFp32 ? 4 : 2);
      check(kernel.precision);
    }
  }
}

// Three copies of each input's first sample. The floats of the middle one are multiplied.
NamedTensors ThreeSamples(const NamedTensors& inputs, float factor) {
  NamedTensors three;
  for (const auto& [name, input] : inputs) {
    Shape shape = input.shape();
    shape[0] = 3;
    const Tensor& copy = three[name] = Tensor::Allocate(input.dtype, shape);
    for (int sample = 0; sample < 3; ++sample)
      std::memcpy(copy.data<std::byte>() + sample * copy.bytes() / 3, input.data<void>(),
                  copy.bytes() / 3);
    for (int64_t i = copy.elements() / 3;
         input.dtype == DType::kFloat32 && i < copy.elements() / 3 * 2; ++i)
      copy.data<float>()[i] *= factor;
  }
  return three;
}

std::string OuterSamples(const NamedTensors& outputs) {
  std::string all;
  for (const auto& [name, output] : outputs) {
    std::string bytes(output.data<char>(), output.bytes());
    all += bytes.erase(bytes.size() / 3, bytes.size() / 3);
  }
  return all;
}

class EveryKernel : public ::testing::TestWithParam<size_t> {};

TEST_P(EveryKernel, LeavesOtherSamplesAloneToTheLastBit) {
  const Trial& trial = Trials()[GetParam()];
  int tried = 0;
  for (uint64_t seed = 0; seed < 30 && tried < (trial.is_large ? 1 : 4); ++seed) {
    Sketch sketch(seed);
    sketch.Output(trial.draw(sketch));
    Graph graph = sketch.graph();
    graph.Prune();
    if (graph.specialization() || !SamplesAreIndependent(graph)) continue;
    ++tried;
    const NamedTensors clean = ThreeSamples(sketch.inputs(), 1);
    ForEachMicrokernel([&](Precision precision) {
      // With more threads than samples, all samples go through each kernel together.
      Program program(sketch.graph(), sketch.graph().SizesOf(clean),
                      {.precision = precision, .threads = 4});
      const std::string wanted = OuterSamples(program.Run(clean));
      for (const float poison : kPoisons) {
        EXPECT_TRUE(OuterSamples(program.Run(ThreeSamples(sketch.inputs(), poison))) == wanted)
            << "seed " << seed << ", times " << poison;
      }
    });
  }
  if (tried == 0) GTEST_SKIP() << "its operator works across the batch";
}

INSTANTIATE_TEST_SUITE_P(Isolation, EveryKernel, ::testing::Range<size_t>(0, Trials().size()),
                         [](const auto& param) { return std::string(Trials()[param.param].name); });

// `draw` builds a graph whose result does not depend on the elements that `is_discarded` picks.
void ExpectNoEffect(const Shape& shape, const std::function<bool(int64_t)>& is_discarded,
                    const std::function<NodeId(Sketch&, NodeId)>& draw) {
  const Tensor values = SeededFloats("values", shape);
  Sketch sketch(1);
  sketch.Output(draw(sketch, sketch.Input(values)));
  ForEachMicrokernel([&](Precision precision) {
    Program program(sketch.graph(), sketch.sizes(), {.precision = precision});
    const auto with = [&](float poison) {
      for (int64_t i = 0; i < values.elements(); ++i) {
        if (is_discarded(i)) values.data<float>()[i] = poison;
      }
      return program.Run(sketch.inputs());
    };
    const NamedTensors clean = with(0);
    for (const float poison : kPoisons) EXPECT_EQ(RelativeError(with(poison), clean), 0) << poison;
  });
}

NodeId First(Sketch& s, NodeId x, int64_t count, int64_t axis) {
  return s.Apply(kSlice, {x, s.Integers({0}), s.Integers({count}), s.Integers({axis})});
}

TEST(DiscardedValues, PaddingRowsSpoilNoOthers) {
  ExpectNoEffect(
      {1, 512, 512}, [](int64_t i) { return i / 512 >= 492; },
      [](Sketch& s, NodeId x) {
        return First(s, s.Apply(kMatMul, {x, s.Weights({512, 512})}), 492, 1);
      });
}

TEST(DiscardedValues, MaskedKeysSpoilNoScores) {
  ExpectNoEffect(
      {1, 16, 40}, [](int64_t i) { return i % 40 >= 33; },
      [](Sketch& s, NodeId keys) {
        Ints keeps(40, 0);
        std::fill_n(keeps.begin(), 33, 1);
        const NodeId scores =
            s.Apply(kWhere, {s.Input(Tensor::Of({1, 1, 40}, keeps)),
                             s.Apply(kMatMul, {s.Input({1, 20, 16}), keys}), s.Float(-INFINITY)});
        return s.Apply(kMatMul, {s.Apply(kSoftmax, {scores}), s.Input({1, 40, 8})});
      });
}

TEST(DiscardedValues, CroppedPixelsSpoilNoNeighbours) {
  ExpectNoEffect(
      {1, 64, 32, 32}, [](int64_t i) { return i % 32 >= 19; },
      [](Sketch& s, NodeId x) { return First(s, s.Apply(kRelu, {s.Conv(x, 64, {3, 3})}), 17, 3); });
}

TEST(DiscardedValues, DroppedGroupsSpoilNoOthers) {
  ExpectNoEffect(
      {1, 8, 9, 9}, [](int64_t i) { return i / 81 >= 6; },
      [](Sketch& s, NodeId x) {
        return First(s, s.Conv(x, 8, {3, 3}, {{"group", int64_t{4}}}), 6, 1);
      });
}

}  // namespace
}  // namespace nightbench::engine
