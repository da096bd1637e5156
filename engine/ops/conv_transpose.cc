#include "engine/graph/inference.h"
#include "engine/ops/lowering/image.h"
#include "engine/ops/lowering/onednn.h"
#include "engine/ops/lowering/product.h"
#include "engine/ops/ops.h"
#include "engine/ops/window.h"
#include "engine/reference/reference.h"
#include "kernels/gemm/gemm.h"

namespace nightbench::engine {
namespace {

using kernels::CeilDiv;
using kernels::PackedLayout;
using kernels::Window;
using kernels::WindowAxis;

int64_t GroupsOf(const Node& node) { return node.Get<int64_t>("group", 1); }
std::string AutoPadOf(const Node& node) { return node.Get<std::string>("auto_pad", "NOTSET"); }
Ints PadsOf(const Node& node) { return node.Get<Ints>("pads", Ints(4, 0)); }

WindowAxis AxisOf(const Node& node, const Shape& weights, int axis) {
  return {.kernel = weights[2 + axis],
          .stride = node.Get<Ints>("strides", {1, 1})[axis],
          .dilation = node.Get<Ints>("dilations", {1, 1})[axis]};
}

// The size of the result before any padding is cut from it.
Dim FullSize(const Node& node, const WindowAxis& window, const Dim& input, int axis) {
  return (input - 1) * window.stride + window.span() +
         node.Get<Ints>("output_padding", {0, 0})[axis];
}

Type InferConvTranspose(Inference& inference) {
  const Node& node = inference.node();
  const Dims& image = inference.Floats(kSource);
  const Shape weights = ValuesOf(inference.Floats(kWeights));
  inference.Require(image.size() == 4 && weights.size() == 4 && Elements(weights) > 0,
                    "only images of two dimensions are supported");
  inference.Require(image[2] != 0 && image[3] != 0, "the image is empty");
  for (const auto& [name, count, least] : {std::tuple("strides", 2, 1),
                                           {"dilations", 2, 1},
                                           {"pads", 4, 0},
                                           {"output_padding", 2, 0},
                                           {"output_shape", 2, 1}}) {
    const Ints values = node.Get<Ints>(name, Ints(count, least));
    inference.Require(AreWindowSizes(values, count, least), std::string(name) + " is out of range");
  }
  const std::string auto_pad = AutoPadOf(node);
  const bool same = auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER";
  inference.Require(same || auto_pad == "NOTSET" || auto_pad == "VALID", "auto_pad is unknown");
  inference.Require(GroupsOf(node) >= 1 && weights[0] % GroupsOf(node) == 0,
                    "group must divide the channels");
  inference.Same(image[1], weights[0]);

  Dims shape{image[0], weights[1] * GroupsOf(node)};
  inference.Require(!node.has(kBias) || inference.Floats(kBias) == Dims{shape[1]},
                    "the bias does not fit");
  for (const int axis : {0, 1}) {
    const WindowAxis window = AxisOf(node, weights, axis);
    // Runtimes disagree on where the missing pixels would go.
    inference.Require(!same || window.span() >= window.stride,
                      "SAME padding needs a kernel as wide as the stride");
    if (node.attributes.contains("output_shape")) {
      shape.emplace_back(node.Get<Ints>("output_shape")[axis]);
    } else if (same) {
      shape.push_back(image[2 + axis] * window.stride);
    } else {
      shape.push_back(FullSize(node, window, image[2 + axis], axis) - PadsOf(node)[axis] -
                      PadsOf(node)[axis + 2]);
    }
  }
  return {DType::kFloat32, shape};
}

// The window of the convolution that this one transposes: its `in` is our output.
Window TransposedWindow(const Node& node, const Shape& image, const Shape& weights,
                        const Shape& output) {
  const auto along = [&](int axis) {
    WindowAxis window = AxisOf(node, weights, axis);
    window.in = output[2 + axis];
    window.out = image[2 + axis];
    window.pad_before = PadsOf(node)[axis];
    if (node.attributes.contains("output_shape") || AutoPadOf(node).starts_with("SAME")) {
      const int64_t total =
          std::max<int64_t>(0, FullSize(node, window, window.out, axis).value() - window.in);
      window.pad_before = AutoPadOf(node) == "SAME_UPPER" ? total / 2 : total - total / 2;
    }
    window.pad_after = window.InputAt(window.out - 1, window.kernel - 1) + 1 - window.in;
    return window;
  };
  return {along(0), along(1)};
}

double CountFlops(const Inference& inference, const Type&) {
  const Dims& image = inference.Floats(kSource);
  return 2.0 * Product(inference.Floats(kWeights)).value() *
         (image[0] * image[2] * image[3]).value();
}

PackedLayout TapLayout(const Node& node, const Shape& weights, Precision precision) {
  return PackedLayoutOf(node, precision, weights[0] / GroupsOf(node), weights[1]);
}

// One matrix for each tap of each group.
std::optional<Packing> PackingOf(const Node& node, size_t slot, const Layout& weights,
                                 Precision precision) {
  if (slot != kWeights) return std::nullopt;
  const PackedLayout layout = TapLayout(node, weights.shape, precision);
  const Ints& strides = weights.strides;
  const Layout matrices{{weights.shape[2], weights.shape[3], GroupsOf(node)},
                        {strides[2], strides[3], layout.depth() * strides[0]}};
  return Packing{matrices.elements() * layout.bytes(), [=](const float* data, std::byte* packed) {
                   for (int64_t i = 0; i < matrices.elements(); ++i) {
                     kernels::PackMatrix(layout,
                                         {data + matrices.OffsetOf(i, 3), strides[0], strides[1]},
                                         packed + i * layout.bytes());
                   }
                 }};
}

View PlanOnOneDnn(Planner& planner, const Window& window) {
  const Order order = ChannelsLast(4);
  const View source = InProductPrecision(planner, planner.Dense(planner.Input(kSource), order));
  View output = planner.Allocate(DType::kFloat32, Layout::Dense(planner.shape(), order));
  EmitWeighted(
      planner,
      kernels::onednn::Deconvolution(OperandOf(source), WeightsOperand(planner), OperandOf(output),
                                     window, GroupsOf(planner.node()), EpilogueOf(planner.node())),
      source, {}, output);
  return output;
}

// Each tap multiplies a whole input row, and adds it to every stride'th pixel of an output row.
// That row stays in cache, and no zero is ever multiplied.
View PlanConvTranspose(Planner& planner) {
  const Node& node = planner.node();
  const Shape kernel = planner.Input(kWeights).shape();
  const Window window =
      TransposedWindow(node, planner.Input(kSource).shape(), kernel, planner.shape());
  // oneDNN takes only the sizes that a convolution could have started from.
  if (planner.options().uses_onednn && window.y.pad_after > -window.y.stride &&
      window.x.pad_after > -window.x.stride) {
    return PlanOnOneDnn(planner, window);
  }

  const PackedLayout layout = TapLayout(node, kernel, planner.options().precision);
  const kernels::Gemm gemm(layout, window.x.out);
  const View source = planner.StoredAs(WithContiguousChannels(planner, planner.Input(kSource)),
                                       DTypeOf(layout.kernel().operands));
  const View weights = planner.PackedInput(kWeights);
  const View bias = planner.DenseInput(kBias);
  const int64_t groups = GroupsOf(node);

  const auto run = [=](const Frame& frame, int64_t sample, int64_t row,
                       kernels::OutputRows output) {
    const kernels::Rows<float> out = AsFloats(output);
    const auto& [y, x] = window;
    const int64_t filters = groups * layout.columns();
    for (int64_t pixel = 0; pixel < x.in; ++pixel) {
      bias ? std::copy_n(frame.Data(bias), filters, out[pixel])
           : std::fill_n(out[pixel], filters, 0.0F);
    }
    const kernels::InputImage image = AnyImageAt(frame, source, sample);
    for (int64_t tap = 0; tap < window.taps(); ++tap) {
      const int64_t down = row - y.InputAt(0, tap / x.kernel);
      if (down < 0 || down % y.stride != 0 || down / y.stride >= y.out) continue;
      const auto pixels_left_of = [&](int64_t column) {
        const int64_t distance = std::max<int64_t>(0, column - x.InputAt(0, tap % x.kernel));
        return std::min(x.out, CeilDiv(distance, x.stride));
      };
      const Range pixels{pixels_left_of(0), pixels_left_of(x.in)};
      for (int64_t group = 0; group < groups && !pixels.empty(); ++group) {
        const kernels::Rows<float> sums{
            out[x.InputAt(pixels.begin, tap % x.kernel)] + group * layout.columns(),
            out.stride * x.stride};
        gemm.Multiply(
            {.a = {image.At(down / y.stride, pixels.begin) + group * layout.depth(),
                   image.pixel_stride},
             .b = frame.Data<std::byte>(weights) + (tap * groups + group) * layout.bytes(),
             .c = sums,
             .rows = pixels.size(),
             .columns = {0, layout.columns()},
             .epilogue = {.addend = sums, .addend_columns = layout.columns()}},
            frame.scratch);
      }
    }
  };
  return MapImageRows(planner, {source, weights, bias},
                      std::string(layout.kernel().name) + "+scatter", run, gemm.scratch_bytes());
}

Array InterpretConvTranspose(const Reference& reference) {
  const Array& image = reference.Input(kSource);
  const Array& weights = reference.Input(kWeights);
  const Window window =
      TransposedWindow(reference.node(), image.shape, weights.shape, reference.shape());
  const int64_t channels = weights.shape[0] / GroupsOf(reference.node());
  const int64_t filters = weights.shape[1];
  Array output = reference.Tabulate([&](const Index& at) {
    return reference.node().has(kBias) ? reference.Input(kBias).values[at[1]] : 0;
  });
  const auto& [y, x] = window;
  for (int64_t plane = 0; plane < image.shape[0] * image.shape[1]; ++plane) {
    for (int64_t index = 0; index < filters * window.taps(); ++index) {
      const int64_t tap = index % window.taps();
      const double weight =
          weights.values[plane % image.shape[1] * filters * window.taps() + index];
      const double* from = image.values.data() + plane * y.out * x.out;
      double* to =
          output.values.data() + (plane / channels * filters + index / window.taps()) * y.in * x.in;
      for (int64_t row = 0; row < y.out; ++row) {
        for (int64_t column = 0; column < x.out; ++column) {
          const int64_t to_y = y.InputAt(row, tap / x.kernel);
          const int64_t to_x = x.InputAt(column, tap % x.kernel);
          if (y.Inside(to_y) && x.Inside(to_x)) {
            to[to_y * x.in + to_x] += weight * from[row * x.out + column];
          }
        }
      }
    }
  }
  return output;
}

}  // namespace

const Op kConvTranspose{"ConvTranspose",
                        InferConvTranspose,
                        PlanConvTranspose,
                        InterpretConvTranspose,
                        CountFlops,
                        PackingOf,
                        {ForFirstInput<Bf16Input::kHarmless>}};

}  // namespace nightbench::engine
