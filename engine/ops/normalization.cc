#include "engine/ops/normalization.h"

#include <cmath>
#include <numeric>

#include "engine/graph/inference.h"
#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "engine/reference/reference.h"
#include "kernels/rows/elementwise.h"
#include "kernels/rows/reduce.h"

namespace nightbench::engine {
namespace {

Type InferBatchNorm(Inference& inference) {
  const Dims& shape = inference.Floats(0);
  inference.Require(shape.size() >= 2, "the input has no channels");
  inference.Require(inference.node().Get<int64_t>("training_mode") == 0, "training is unsupported");
  for (size_t slot = 1; slot <= 4; ++slot) {
    inference.Require(inference.Floats(slot).size() == 1, "the statistics must be vectors");
    inference.Same(inference.Floats(slot)[0], shape[1]);
  }
  return {DType::kFloat32, shape};
}

View PlanBatchNorm(Planner& planner) {
  const View input = planner.Input(0);
  std::vector<View> inputs{input};
  for (size_t slot = 1; slot <= 4; ++slot) inputs.push_back(planner.DenseInput(slot));
  const int64_t channels = input.shape()[1];
  const View affine = planner.Allocate(DType::kFloat32, Layout::Dense({2, channels}));
  planner.Emit({"scalar",
                {inputs.begin() + 1, inputs.end()},
                affine,
                [=, node = planner.node()](const Frame& frame, Part part) {
                  if (part.index > 0) return;
                  ReduceBatchNorm(node,
                                  {frame.Data(inputs[1]), frame.Data(inputs[2]),
                                   frame.Data(inputs[3]), frame.Data(inputs[4])},
                                  channels, frame.Rows(affine)[0], frame.Rows(affine)[1]);
                }});
  return MapRows(planner, input, ChannelsLast(input.layout.rank()), {affine}, "affine",
                 [affine](const Frame& frame, auto... rows) {
                   kernels::ApplyAffine({frame.Rows(affine)[0], frame.Rows(affine)[1]}, rows...);
                 });
}

Array InterpretBatchNorm(const Reference& reference) {
  const double epsilon = EpsilonOf(reference.node());
  return reference.Tabulate([&](const Index& at) {
    const auto statistic = [&](size_t slot) { return reference.Input(slot).values[at[1]]; };
    return (reference.Input(0).At(at) - statistic(3)) / std::sqrt(statistic(4) + epsilon) *
               statistic(1) +
           statistic(2);
  });
}

int64_t AxisOf(const Node& node, int64_t rank) {
  return (node.Get<int64_t>("axis", -1) + rank) % rank;
}

// Calls `normalize` on a copy of each line of the array along an axis, and stores what it leaves.
Array MapLines(Array array, int64_t axis,
               const std::function<void(std::vector<double>&)>& normalize) {
  const int64_t step = Elements({array.shape.begin() + axis + 1, array.shape.end()});
  std::vector<double> line(array.shape[axis]);
  for (int64_t first = 0; first < std::ssize(array.values); ++first) {
    if (first / step % array.shape[axis] != 0) continue;
    for (size_t i = 0; i < line.size(); ++i) line[i] = array.values[first + i * step];
    normalize(line);
    for (size_t i = 0; i < line.size(); ++i) array.values[first + i * step] = line[i];
  }
  return array;
}

Type InferRmsNorm(Inference& inference) {
  const Dims& shape = inference.Floats(0);
  const int64_t rank = std::ssize(shape);
  inference.Require(inference.Axis(inference.node().Get<int64_t>("axis", -1), rank) == rank - 1 &&
                        inference.Floats(1).size() == 1,
                    "only the last axis can be normalised");
  inference.Same(inference.Floats(1)[0], shape.back());
  return {DType::kFloat32, shape};
}

View PlanRmsNorm(Planner& planner) {
  const View input = planner.Input(0);
  const View scale = planner.DenseInput(1);
  const float epsilon = EpsilonOf(planner.node());
  return MapRows(planner, input, RowMajor(input.layout.rank()), {scale}, "rms_norm",
                 [=](const Frame& frame, kernels::InputRows in, auto... out) {
                   kernels::RmsNorm(in, frame.Data(scale), epsilon, out...);
                 });
}

Array InterpretRmsNorm(const Reference& reference) {
  const Array& input = reference.Input(0);
  return MapLines(input, input.rank() - 1, [&](std::vector<double>& line) {
    double squares = 0;
    for (const double value : line) squares += value * value;
    const double rms = std::sqrt(squares / line.size() + EpsilonOf(reference.node()));
    for (size_t i = 0; i < line.size(); ++i) line[i] *= reference.Input(1).values[i] / rms;
  });
}

Type InferLayerNorm(Inference& inference) {
  inference.Require(!inference.node().has(2) || inference.Floats(2) == inference.Floats(1),
                    "the scale and the bias differ in shape");
  return InferRmsNorm(inference);
}

View PlanLayerNorm(Planner& planner) {
  const View input = planner.Input(0);
  const View scale = planner.DenseInput(1);
  const View shift = planner.DenseInput(2);
  const float epsilon = EpsilonOf(planner.node());
  return MapRows(planner, input, RowMajor(input.layout.rank()), {scale, shift}, "layer_norm",
                 [=](const Frame& frame, kernels::InputRows in, auto... out) {
                   kernels::LayerNorm(AsFloats(in), frame.Data(scale), frame.Data(shift), epsilon,
                                      out...);
                 });
}

Array InterpretLayerNorm(const Reference& reference) {
  const Array& input = reference.Input(0);
  return MapLines(input, input.rank() - 1, [&](std::vector<double>& line) {
    const double mean = std::accumulate(line.begin(), line.end(), 0.0) / line.size();
    double squares = 0;
    for (const double value : line) squares += (value - mean) * (value - mean);
    const double deviation = std::sqrt(squares / line.size() + EpsilonOf(reference.node()));
    for (size_t i = 0; i < line.size(); ++i) {
      line[i] = (line[i] - mean) / deviation * reference.Input(1).values[i];
      if (reference.node().has(2)) line[i] += reference.Input(2).values[i];
    }
  });
}

Type InferSoftmax(Inference& inference) {
  const Dims& shape = inference.Floats(0);
  inference.Axis(inference.node().Get<int64_t>("axis", -1), std::ssize(shape));
  return {DType::kFloat32, shape};
}

void SoftmaxRows(const Frame&, kernels::InputRows in, kernels::OutputRows out, int64_t rows,
                 int64_t columns) {
  for (int64_t row = 0; row < rows; ++row)
    kernels::Softmax(AsFloats(in)[row], AsFloats(out)[row], columns);
}

View PlanSoftmax(Planner& planner) {
  const View input = planner.Input(0);
  const int64_t rank = input.layout.rank();
  const int64_t axis = AxisOf(planner.node(), rank);
  Order order = RowMajor(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return MapRows(planner, input, order, {}, "softmax", SoftmaxRows);
}

Array InterpretSoftmax(const Reference& reference) {
  const Array& input = reference.Input(0);
  return MapLines(input, AxisOf(reference.node(), input.rank()), [](std::vector<double>& line) {
    const double max = std::ranges::max(line);
    double sum = 0;
    for (double& value : line) sum += value = std::exp(value - max);
    for (double& value : line) value /= sum;
  });
}

}  // namespace

void ReduceBatchNorm(const Node& node, const BatchStatistics& statistics, int64_t channels,
                     float* factor, float* offset) {
  const double epsilon = EpsilonOf(node);
  for (int64_t i = 0; i < channels; ++i) {
    const double scale = statistics.scale[i] / std::sqrt(statistics.variance[i] + epsilon);
    factor[i] = static_cast<float>(scale);
    offset[i] = static_cast<float>(statistics.shift[i] - statistics.mean[i] * scale);
  }
}

const Op kBatchNormalization =
    NormOperator("BatchNormalization", InferBatchNorm, PlanBatchNorm, InterpretBatchNorm);
const Op kRMSNormalization{.name = "RMSNormalization",
                           .infer = InferRmsNorm,
                           .plan = PlanRmsNorm,
                           .reference = InterpretRmsNorm,
                           .bf16 = {kMovesBf16.input, true}};
const Op kLayerNormalization =
    NormOperator("LayerNormalization", InferLayerNorm, PlanLayerNorm, InterpretLayerNorm);
const Op kSoftmax{"Softmax", InferSoftmax, PlanSoftmax, InterpretSoftmax};

}  // namespace nightbench::engine
