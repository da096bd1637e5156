#include <cmath>
#include <numeric>
#include <span>

#include "engine/graph/inference.h"
#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/normalization.h"
#include "engine/ops/ops.h"
#include "engine/reference/reference.h"
#include "kernels/rows/reduce.h"

namespace nightbench::engine {
namespace {

int64_t GroupsOf(const Node& node, int64_t channels) {
  return node.Is(kInstanceNormalization) ? channels : node.Get<int64_t>("num_groups");
}

Type InferGroupNorm(Inference& inference) {
  const Dims& shape = inference.Floats(0);
  inference.Require(shape.size() >= 2, "the input has no channels");
  const int64_t groups = GroupsOf(inference.node(), shape[1].value());
  inference.Require(groups >= 1 && shape[1].value() % groups == 0,
                    "num_groups must divide the channels");
  inference.Require(inference.Floats(1) == Dims{shape[1]} && inference.Floats(2) == Dims{shape[1]},
                    "the scale and the bias need one value for each channel");
  return {DType::kFloat32, shape};
}

// Replaces each value by the mean of its group.
void AverageGroups(std::span<float> values, int64_t group_size) {
  for (auto group = values.begin(); group != values.end(); group += group_size) {
    std::fill_n(group, group_size, std::accumulate(group, group + group_size, 0.0F) / group_size);
  }
}

View PlanGroupNorm(Planner& planner) {
  const Shape& shape = planner.shape();
  const Order order = ChannelsLast(std::ssize(shape));
  const View input = planner.Input(0);
  const View scale = planner.DenseInput(1);
  const View bias = planner.DenseInput(2);
  const int64_t groups = GroupsOf(planner.node(), shape[1]);
  const float epsilon = EpsilonOf(planner.node());

  const View in = planner.Matrix(input, order);
  View output = planner.Allocate(planner.dtype(), Layout::Dense(shape, order));
  const View out = planner.Matrix(output, order);
  const int64_t group_size = shape[1] / groups;
  const int64_t area = in.shape()[0] / shape[0];
  const Grid grid({shape[0], 1}, {shape[1], std::lcm(group_size, 16)}, planner.options().threads);

  const auto run = [=](const Frame& frame, Part part) {
    const Range samples = grid.RowsOf(part);
    const Range own = grid.ColumnsOf(part);
    const auto scratch = [&](int64_t index) {
      return std::span(reinterpret_cast<float*>(frame.scratch) + index * own.size(), own.size());
    };
    const std::span<float> centre = scratch(0), shift = scratch(1), factor = scratch(2);
    for (int64_t sample = samples.begin; sample < samples.end && !own.empty(); ++sample) {
      const kernels::Rows<const float> pixels = frame.Rows(in).From(sample * area, own.begin);
      // The first mean is off by its own rounding. The mean distance from it says by how much.
      kernels::MeanOfColumns(pixels, area, own.size(), centre.data());
      AverageGroups(centre, group_size);
      kernels::MomentsOfColumns(pixels, centre.data(), area, own.size(), shift.data(),
                                factor.data());
      AverageGroups(shift, group_size);
      AverageGroups(factor, group_size);
      for (int64_t i = 0; i < own.size(); ++i) {
        const float variance = std::max(factor[i] - shift[i] * shift[i], 0.0F);
        factor[i] = frame.Data(scale)[own.begin + i] / std::sqrt(variance + epsilon);
        shift[i] = frame.Data(bias)[own.begin + i] - shift[i] * factor[i];
      }
      kernels::Standardize(pixels, {centre.data(), factor.data(), shift.data()},
                           frame.AnyRows(out).From(sample * area, own.begin), area, own.size());
    }
  };
  planner.Emit({HighwayImplementation("group_norm"),
                {in, scale, bias},
                output,
                run,
                3 * shape[1] * int64_t{sizeof(float)}});
  return output;
}

Array InterpretGroupNorm(const Reference& reference) {
  Array array = reference.Input(0);
  const int64_t channels = array.shape[1];
  const int64_t area = Elements({array.shape.begin() + 2, array.shape.end()});
  const int64_t size = channels / GroupsOf(reference.node(), channels) * area;
  for (int64_t first = 0; first < std::ssize(array.values); first += size) {
    const std::span<double> group(array.values.data() + first, size);
    const double mean = std::accumulate(group.begin(), group.end(), 0.0) / size;
    double squares = 0;
    for (const double value : group) squares += (value - mean) * (value - mean);
    const double deviation = std::sqrt(squares / size + EpsilonOf(reference.node()));
    for (int64_t i = 0; i < size; ++i) {
      const int64_t channel = (first + i) / area % channels;
      group[i] = (group[i] - mean) / deviation * reference.Input(1).values[channel] +
                 reference.Input(2).values[channel];
    }
  }
  return array;
}

}  // namespace

const Op kGroupNormalization =
    NormOperator("GroupNormalization", InferGroupNorm, PlanGroupNorm, InterpretGroupNorm);
const Op kInstanceNormalization =
    NormOperator("InstanceNormalization", InferGroupNorm, PlanGroupNorm, InterpretGroupNorm);

}  // namespace nightbench::engine
