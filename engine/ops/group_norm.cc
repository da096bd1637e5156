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

// The channels' statistics over a run of pixels, as rows of a matrix: a first mean, which is off by
// its own rounding, then the mean distance from that, and the mean square of that distance.
enum Moment : int64_t { kCentre, kDistance, kSquare, kMoments };

// Each image is cut into runs of pixels, so that a thread keeps the part that it computed.
struct Runs {
  int64_t area;
  int64_t in_image;

  Range Pixels(int64_t run) const {
    const int64_t first = run / in_image * area;
    const int64_t index = run % in_image;
    return {first + area * index / in_image, first + area * (index + 1) / in_image};
  }
};

struct Spread {
  double mean = 0;
  double variance = 0;
};

// Over some channels of the image whose first run has `moments`.
Spread SpreadOf(const Runs& runs, kernels::Rows<const float> moments, Range channels) {
  const auto average = [&](auto term) {
    double sum = 0;
    for (int64_t run = 0; run < runs.in_image; ++run) {
      const kernels::Rows<const float> own = moments.From(run * kMoments);
      for (int64_t i = channels.begin; i < channels.end; ++i)
        sum += runs.Pixels(run).size() * term(own[kCentre][i], own[kDistance][i], own[kSquare][i]);
    }
    return sum / (runs.area * channels.size());
  };
  const double mean =
      average([](double centre, double distance, double) { return centre + distance; });
  const double variance = average([mean](double centre, double distance, double square) {
    return square + (centre - mean) * (centre - mean + 2 * distance);
  });
  return {mean, std::max(variance, 0.0)};
}

View EmitMoments(Planner& planner, const View& in, const Runs& runs) {
  const int64_t count = planner.shape()[0] * runs.in_image;
  const int64_t channels = in.shape()[1];
  View moments = planner.Allocate(DType::kFloat32, Layout::Dense({count * kMoments, channels}));
  const auto measure = [=](const Frame& frame, Part part) {
    for (int64_t run = part.Of(count).begin; run < part.Of(count).end; ++run) {
      const Range pixels = runs.Pixels(run);
      const kernels::Rows<const float> from = frame.Rows(in).From(pixels.begin);
      const kernels::Rows<float> to = frame.Rows(moments).From(run * kMoments);
      kernels::MeanOfColumns(from, pixels.size(), channels, to[kCentre]);
      kernels::MomentsOfColumns(from, to[kCentre], pixels.size(), channels, to[kDistance],
                                to[kSquare]);
    }
  };
  planner.Emit({HighwayImplementation("group_norm"), {in}, moments, measure});
  return moments;
}

View PlanGroupNorm(Planner& planner) {
  const Shape& shape = planner.shape();
  const Order order = ChannelsLast(std::ssize(shape));
  const View scale = planner.DenseInput(1);
  const View bias = planner.DenseInput(2);
  const int64_t channels = shape[1];
  const int64_t group_size = channels / GroupsOf(planner.node(), channels);
  const float epsilon = EpsilonOf(planner.node());

  const View in = planner.Matrix(planner.Input(0), order);
  const int64_t area = in.shape()[0] / shape[0];
  const int64_t threads = planner.options().threads;
  const Runs runs{area, std::min(area, threads / std::gcd(threads, shape[0]))};
  const View moments = EmitMoments(planner, in, runs);
  View output = planner.Allocate(planner.dtype(), Layout::Dense(shape, order));
  const View out = planner.Matrix(output, order);

  const auto standardize = [=, count = shape[0] * runs.in_image](const Frame& frame, Part part) {
    auto* centres = reinterpret_cast<float*>(frame.scratch);
    float* factors = centres + channels;
    float* shifts = factors + channels;
    for (int64_t run = part.Of(count).begin; run < part.Of(count).end; ++run) {
      const auto of_image = frame.Rows(moments).From((run - run % runs.in_image) * kMoments);
      for (int64_t first = 0; first < channels; first += group_size) {
        const auto [mean, variance] = SpreadOf(runs, of_image, {first, first + group_size});
        const double reciprocal = 1 / std::sqrt(variance + epsilon);
        for (int64_t i = first; i < first + group_size; ++i) {
          centres[i] = mean;
          factors[i] = frame.Data(scale)[i] * reciprocal;
          shifts[i] = frame.Data(bias)[i] + (centres[i] - mean) * factors[i];
        }
      }
      const Range pixels = runs.Pixels(run);
      kernels::Standardize(frame.Rows(in).From(pixels.begin), {centres, factors, shifts},
                           frame.AnyRows(out).From(pixels.begin), pixels.size(), channels);
    }
  };
  planner.Emit({HighwayImplementation("group_norm"),
                {in, moments, scale, bias},
                output,
                standardize,
                3 * channels * int64_t{sizeof(float)}});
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
