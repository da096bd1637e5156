// Resize and GridSample. Each says where an output falls in the input, and interpolates there.
#include <array>
#include <cmath>

#include "engine/graph/inference.h"
#include "engine/ops/lowering/image.h"
#include "engine/ops/ops.h"
#include "engine/reference/reference.h"
#include "kernels/image/blend.h"

namespace nightbench::engine {
namespace {

using kernels::BlendTap;

// The index of an attribute's value among those that we support. The first is the default.
template <class Enum>
Enum Choice(const Node& node, const char* name, std::initializer_list<std::string_view> values) {
  const auto value = node.Get<std::string>(name, std::string(*values.begin()));
  const auto found = std::ranges::find(values, value);
  if (found == values.end()) throw std::invalid_argument(name + (" " + value) + " is unsupported");
  return static_cast<Enum>(found - values.begin());
}

// What a tap outside the image reads.
enum class Outside { kZero, kEdge, kReflection, kExcluded };

// How one axis of an image is read between, and beyond, its pixels.
struct Interpolation {
  int64_t size;
  int64_t taps;  // 1 is the nearest, at a position that is rounded already; 2 linear; 4 cubic.
  Outside outside;
  bool aligns_corners = false;
  double cubic = -0.75;

  double WeightAt(double distance) const {
    const double d = std::abs(distance);
    if (taps < 4) return 1 - d;
    return d <= 1 ? ((cubic + 2) * d - cubic - 3) * d * d + 1 : (((d - 5) * d + 8) * d - 4) * cubic;
  }

  double Confined(double position) const {
    if (outside == Outside::kReflection) {
      const double low = aligns_corners ? 0 : -0.5;
      const double period = 2 * (size - 1 - 2 * low);
      position = period == 0 ? 0 : low + std::abs(std::remainder(position - low, period));
    }
    return std::clamp(position, 0.0, size - 1.0);
  }

  // The pixel that a tap reads, or -1.
  int64_t PixelAt(double tap) const {
    if (tap >= 0 && tap < size) return static_cast<int64_t>(tap);
    const bool reads = (outside == Outside::kEdge || outside == Outside::kReflection);
    return reads && std::isfinite(tap) ? static_cast<int64_t>(Confined(tap)) : -1;
  }

  double FirstTap(double position) const { return std::floor(position) - (taps == 4); }
};

struct AxisTaps {
  std::array<int64_t, 4> pixels{};
  std::array<float, 4> weights{};
};

AxisTaps TapsAt(const Interpolation& axis, double position) {
  AxisTaps taps;
  const double first = axis.FirstTap(position);
  float inside = 0;
  for (int64_t i = 0; i < axis.taps; ++i) {
    taps.pixels[i] = axis.PixelAt(first + i);
    taps.weights[i] = static_cast<float>(axis.WeightAt(position - first - i));
    if (taps.pixels[i] >= 0) inside += taps.weights[i];
  }
  if (axis.outside == Outside::kExcluded) {
    for (float& weight : taps.weights) weight /= inside;
  }
  return taps;
}

// `taps_at(frame, sample, row, column)` gives an output pixel's vertical and horizontal taps.
template <class TapsOfPixel>
View EmitBlend(Planner& planner, const View& images, const View& grid, int64_t taps,
               const TapsOfPixel& taps_at) {
  const int64_t width = planner.shape()[3];
  const auto run = [=](const Frame& frame, int64_t sample, int64_t row, kernels::OutputRows out) {
    const kernels::Image<float> image = ImageAt(frame, images, sample);
    auto* const all = reinterpret_cast<BlendTap*>(frame.scratch);
    BlendTap* next = all;
    for (int64_t column = 0; column < width; ++column) {
      const auto [y, x] = taps_at(frame, sample, row, column);
      for (int64_t i = 0; i < taps; ++i) {
        for (int64_t j = 0; j < taps; ++j) {
          const bool inside = y.pixels[i] >= 0 && x.pixels[j] >= 0;
          *next++ = {inside ? image.At(y.pixels[i], x.pixels[j]) : nullptr,
                     y.weights[i] * x.weights[j]};
        }
      }
    }
    kernels::Blend({all, taps * taps}, taps * taps, AsFloats(out), width, images.shape()[1]);
  };
  return MapImageRows(planner, {images, grid}, "blend", run,
                      width * taps * taps * int64_t{sizeof(BlendTap)});
}

// One channel of one sample, whose numbers `at` starts with, at a position.
double Interpolate(const Array& images, Index at, const Interpolation& rows, double y,
                   const Interpolation& columns, double x) {
  double sum = 0;
  double inside = 0;
  for (int64_t tap = 0; tap < rows.taps * columns.taps; ++tap) {
    const int64_t down = tap / columns.taps;
    const double row = rows.FirstTap(y) + down;
    const double column = columns.FirstTap(x) + tap % columns.taps;
    at[2] = rows.PixelAt(row);
    at[3] = columns.PixelAt(column);
    if (at[2] < 0 || at[3] < 0) continue;
    const double weight = rows.WeightAt(y - row) * columns.WeightAt(x - column);
    sum += weight * images.At(at);
    inside += weight;
  }
  return rows.outside == Outside::kExcluded ? sum / inside : sum;
}

enum class Coordinates { kHalfPixel, kSymmetric, kPytorch, kAlignCorners, kAsymmetric };
enum class Rounding { kHalfDown, kHalfUp, kDown, kUp };
constexpr size_t kSizes = 3;

struct ResizeRule {
  explicit ResizeRule(const Node& node)
      : taps(1 << Choice<int>(node, "mode", {"nearest", "linear", "cubic"})),
        coordinates(Choice<Coordinates>(node, "coordinate_transformation_mode",
                                        {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                         "align_corners", "asymmetric"})),
        rounding(Choice<Rounding>(node, "nearest_mode",
                                  {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})) {}

  int64_t taps;
  Coordinates coordinates;
  Rounding rounding;
};

// 0 where `sizes` gives the size instead.
float ScaleOf(const Node& node, int axis) {
  return node.Get<float>(axis == 2 ? kHeightScale : kWidthScale);
}

Type InferResize(Inference& inference) {
  const Node& node = inference.node();
  Dims shape = inference.Floats(0);
  const ResizeRule rule(node);
  Choice<int>(node, "keep_aspect_ratio_policy", {"stretch"});
  inference.Require(node.Get<int64_t>("antialias") == 0, "antialias is unsupported");
  inference.Require(shape.size() == 4 && shape[2] != 0 && shape[3] != 0,
                    "only images of two dimensions are supported");
  if (node.has(kSizes)) {
    const Dims& sizes = inference.Contents(kSizes);
    const Ints axes = node.Get<Ints>("axes", RowMajor(4));
    inference.Require(axes.size() == sizes.size(), "sizes needs one value for each axis");
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t axis = inference.Axis(axes[i], 4);
      shape[axis] = axis < 2 ? inference.Same(shape[axis], sizes[i]) : sizes[i];
    }
    return {DType::kFloat32, shape};
  }
  for (const int axis : {2, 3}) {
    // Only names a symbolic size, so that two equal ones are seen to be equal.
    constexpr int64_t kFraction = 1 << 24;
    const float scale = ScaleOf(node, axis);
    inference.Require(scale > 0 && scale <= kFraction, "a scale is out of range");
    if (!shape[axis].is_constant()) {
      shape[axis] = shape[axis] * static_cast<int64_t>(scale * kFraction) / kFraction;
      continue;
    }
    const float size = scale * shape[axis].value();
    // ONNX's reference aligns the corners of the fractional size, and runtimes those of the real.
    inference.Require(rule.coordinates != Coordinates::kAlignCorners || size == std::floor(size),
                      "align_corners needs scales that give whole sizes");
    shape[axis] = static_cast<int64_t>(std::min(size, 0x1p60F));
  }
  return {DType::kFloat32, shape};
}

struct ResizedAxis {
  Interpolation interpolation;
  std::vector<double> positions;  // Of each output.
};

ResizedAxis ResizedAxisOf(const Node& node, const Shape& image, const Shape& output, int axis) {
  const ResizeRule rule(node);
  const int64_t in = image[axis];
  const int64_t out = output[axis];
  const bool excludes = rule.taps > 1 && node.Get<int64_t>("exclude_outside") != 0;
  ResizedAxis resized{{.size = in,
                       .taps = rule.taps,
                       .outside = excludes ? Outside::kExcluded : Outside::kEdge,
                       .cubic = node.Get<float>("cubic_coeff_a", -0.75F)},
                      {}};
  // Dividing last keeps a position that falls on a pixel, or between two, exactly there.
  const auto unscaled = [&](double x) {
    if (node.has(kSizes)) return x * in / out;
    // Runtimes divide in float32, where 3 / 0.6 is 5. In double it would pick the pixel before.
    return rule.taps == 1 ? static_cast<float>(x) / ScaleOf(node, axis) : x / ScaleOf(node, axis);
  };
  for (int64_t x = 0; x < out; ++x) {
    double at = unscaled(x + 0.5) - 0.5;
    if (rule.coordinates == Coordinates::kSymmetric) at += (in - unscaled(out)) / 2;
    if (rule.coordinates == Coordinates::kPytorch && out == 1) at = 0;
    if (rule.coordinates == Coordinates::kAsymmetric) at = unscaled(x);
    if (rule.coordinates == Coordinates::kAlignCorners) {
      at = out == 1 ? 0 : x * (in - 1.0) / (out - 1);
    }
    const double rounded[] = {std::ceil(at - 0.5), std::floor(at + 0.5), std::floor(at),
                              std::ceil(at)};
    resized.positions.push_back(rule.taps == 1 ? rounded[static_cast<int>(rule.rounding)] : at);
  }
  return resized;
}

View PlanResize(Planner& planner) {
  const Node& node = planner.node();
  const View images = WithContiguousChannels(planner, planner.Input(0));
  const ResizeRule rule(node);
  const auto taps_along = [&](int axis) {
    const ResizedAxis resized = ResizedAxisOf(node, images.shape(), planner.shape(), axis);
    std::vector<AxisTaps> taps;
    taps.reserve(resized.positions.size());
    for (const double at : resized.positions) taps.push_back(TapsAt(resized.interpolation, at));
    return taps;
  };
  return EmitBlend(
      planner, images, {}, rule.taps,
      [y = taps_along(2), x = taps_along(3)](const Frame&, int64_t, int64_t row, int64_t column) {
        return std::tie(y[row], x[column]);
      });
}

Array InterpretResize(const Reference& reference) {
  const Array& images = reference.Input(0);
  const ResizedAxis y = ResizedAxisOf(reference.node(), images.shape, reference.shape(), 2);
  const ResizedAxis x = ResizedAxisOf(reference.node(), images.shape, reference.shape(), 3);
  return reference.Tabulate([&](const Index& at) {
    return Interpolate(images, at, y.interpolation, y.positions[at[2]], x.interpolation,
                       x.positions[at[3]]);
  });
}

Interpolation SampledAxis(const Node& node, int64_t size) {
  // Before opset 20 the modes had the names of two dimensions.
  constexpr int64_t kTaps[] = {2, 1, 4, 2, 4};
  return {size,
          kTaps[Choice<int>(node, "mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"})],
          Choice<Outside>(node, "padding_mode", {"zeros", "border", "reflection"}),
          node.Get<int64_t>("align_corners") != 0};
}

// From a coordinate that is -1 and 1 at the image's ends.
double SampledPosition(const Interpolation& axis, double coordinate) {
  double at = axis.aligns_corners ? (coordinate + 1) / 2 * (axis.size - 1)
                                  : ((coordinate + 1) * axis.size - 1) / 2;
  if (axis.taps < 4 && axis.outside != Outside::kZero) at = axis.Confined(at);
  return axis.taps == 1 ? std::nearbyint(at) : at;
}

Type InferGridSample(Inference& inference) {
  const Dims& images = inference.Floats(0);
  const Dims& grid = inference.Floats(1);
  inference.Require(
      images.size() == 4 && grid.size() == 4 && grid[3] == 2 && images[2] != 0 && images[3] != 0,
      "only images of two dimensions are supported");
  SampledAxis(inference.node(), 1);
  return {DType::kFloat32, {inference.Same(images[0], grid[0]), images[1], grid[1], grid[2]}};
}

View PlanGridSample(Planner& planner) {
  const View images = WithContiguousChannels(planner, planner.Input(0));
  const View grid = planner.Input(1);
  const Interpolation y = SampledAxis(planner.node(), images.shape()[2]);
  const Interpolation x = SampledAxis(planner.node(), images.shape()[3]);
  return EmitBlend(planner, images, grid, y.taps,
                   [=](const Frame& frame, int64_t sample, int64_t row, int64_t column) {
                     const Ints& strides = grid.layout.strides;
                     const float* point = frame.Data(grid) + sample * strides[0] +
                                          row * strides[1] + column * strides[2];
                     return std::pair(TapsAt(y, SampledPosition(y, point[strides[3]])),
                                      TapsAt(x, SampledPosition(x, point[0])));
                   });
}

Array InterpretGridSample(const Reference& reference) {
  const Array& images = reference.Input(0);
  const Interpolation y = SampledAxis(reference.node(), images.shape[2]);
  const Interpolation x = SampledAxis(reference.node(), images.shape[3]);
  return reference.Tabulate([&](const Index& at) {
    const auto coordinate = [&](int64_t i) {
      return reference.Input(1).At({at[0], at[2], at[3], i});
    };
    return Interpolate(images, at, y, SampledPosition(y, coordinate(1)), x,
                       SampledPosition(x, coordinate(0)));
  });
}

}  // namespace

const Op kResize{"Resize", InferResize, PlanResize, InterpretResize};
const Op kGridSample{"GridSample", InferGridSample, PlanGridSample, InterpretGridSample};

}  // namespace nightbench::engine
