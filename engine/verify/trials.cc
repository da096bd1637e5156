#include "engine/verify/trials.h"

#include <cmath>

#include "engine/ops/ops.h"

namespace nightbench::engine {
namespace {

// Results have enough elements, and an offset where they are clamped, for a relative error to be
// steady.
NodeId MaybeActivate(Sketch& s, NodeId x) {
  switch (s.Pick(0, 3)) {
    case 0:
      return s.Apply(kSwish, {x});
    case 1:
      return s.Apply(kSigmoid, {x});
    case 2:
      return s.Apply(kClip, {x, s.Float(-0.5F), s.Float(1.5F)});
    default:
      return x;
  }
}

NodeId MaybeAddInput(Sketch& s, NodeId x) {
  return s.Flip() ? s.Apply(kAdd, {s.Input(s.ShapeOf(x)), x}) : x;
}

// Large enough for every window that WindowAttributes draws.
NodeId Image(Sketch& s, int64_t channels) {
  return s.Input({s.Pick(1, 3), channels, s.Pick(13, 18), s.Pick(13, 24)});
}

Attributes WindowAttributes(Sketch& s, int64_t groups) {
  Attributes attributes{{"group", groups}, {"strides", Ints{s.Pick(1, 3), s.Pick(1, 3)}}};
  if (s.Pick(0, 3) == 0) {
    attributes["dilations"] = Ints{s.Pick(1, 2), 2};
  } else if (s.Pick(0, 3) == 0) {
    attributes["auto_pad"] = s.Flip() ? "SAME_UPPER" : "SAME_LOWER";
    return attributes;
  }
  attributes["pads"] = Ints{s.Pick(0, 3), s.Pick(0, 3), s.Pick(0, 3), s.Pick(0, 3)};
  return attributes;
}

NodeId Linear(Sketch& s) {
  // Sometimes deep or wide enough for several blocks of weights.
  const int64_t depth = s.Pick(0, 3) == 0 ? s.Pick(513, 1100) : s.Pick(1, 70);
  const int64_t columns = s.Pick(0, 3) == 0 ? s.Pick(130, 300) : s.Pick(2, 70);
  const Distribution scale{0, 1 / std::sqrt(static_cast<float>(depth))};
  const NodeId weights = s.Flip() ? s.Weights({depth, columns}, scale)
                                  : s.Apply(kTranspose, {s.Weights({columns, depth}, scale)});
  NodeId x = s.Apply(kMatMul, {s.Input({s.Pick(1, 3), s.Pick(1, 20), depth}), weights});
  if (s.Flip()) x = s.Apply(kAdd, {x, s.Weights({columns})});
  return MaybeActivate(s, MaybeAddInput(s, x));
}

// Large enough for several blocks of rows and of depth.
NodeId LargeLinear(Sketch& s) {
  const int64_t depth = s.Pick(1030, 1100);
  const int64_t columns = s.Pick(130, 200);
  const NodeId weights = s.Weights({depth, columns}, {0, 1 / std::sqrt(static_cast<float>(depth))});
  const NodeId x = s.Apply(kMatMul, {s.Input({1, s.Pick(200, 260), depth}), weights});
  return MaybeActivate(s,
                       MaybeAddInput(s, s.Flip() ? s.Apply(kAdd, {x, s.Weights({columns})}) : x));
}

NodeId BatchedMatMul(Sketch& s) {
  const int64_t batch = s.Pick(1, 3);
  const int64_t depth = s.Pick(2, 40);
  const NodeId a = s.Input({batch, s.Flip() ? 3 : 1, s.Pick(4, 20), depth});
  if (s.Pick(0, 4) == 0) return s.Apply(kMatMul, {a, s.Weights({depth})});
  const NodeId b = s.Input({batch, s.Pick(1, 40), s.Flip() ? 3 : 1, depth});
  return s.Apply(kMatMul, {a, s.Apply(kTranspose, {b}, {{"perm", Ints{0, 2, 3, 1}}})});
}

NodeId Convolution(Sketch& s) {
  const int64_t groups = s.Flip() ? 1 : s.Pick(2, 3);
  const NodeId image = Image(s, groups * s.Pick(1, 11));
  const NodeId x = s.Conv(image, groups * s.Pick(2, 21), {s.Pick(1, 4), s.Pick(1, 4)},
                          WindowAttributes(s, groups));
  return MaybeActivate(s, MaybeAddInput(s, s.Flip() ? s.BatchNorm(x) : x));
}

// Thin enough to be read in place, with rows that are longer or shorter than a block.
NodeId DirectConvolution(Sketch& s) {
  const int64_t groups = s.Pick(1, 3);
  const NodeId image = s.Input({s.Pick(1, 2), 2 * groups * s.Pick(1, 6), s.Pick(8, 12),
                                s.Flip() ? s.Pick(25, 50) : s.Pick(240, 300)});
  const Attributes attributes{
      {"group", groups},
      {"strides", Ints{s.Pick(1, 2), s.Pick(1, 2)}},
      {"dilations", Ints{s.Pick(1, 2), 1}},
      {"pads", Ints{s.Pick(0, 3), s.Pick(0, 3), s.Pick(0, 3), s.Pick(0, 3)}}};
  return MaybeActivate(s, MaybeAddInput(s, s.Conv(image, groups * s.Pick(9, 35),
                                                  {s.Pick(1, 4), s.Pick(2, 4)}, attributes)));
}

// Values that AMP stores as bf16 pass through everything that can take them.
NodeId ChainOfImageOperators(Sketch& s) {
  const NodeId first =
      s.Conv(s.Input({s.Pick(1, 2), s.Pick(4, 9), s.Pick(9, 12), s.Pick(9, 20)}), s.Pick(3, 40));
  const int64_t channels = s.ShapeOf(first)[1];
  NodeId x = s.Apply(kAdd, {s.Conv(first, channels), first});
  x = s.Apply(kConcat, {x, s.Apply(kRelu, {first})}, {{"axis", int64_t{1}}});
  x = s.Apply(s.Flip() ? kMaxPool : kAveragePool, {x}, {{"kernel_shape", Ints{2, 2}}});
  x = s.Apply(kPad, {s.Channels(x, 1, -1), s.Integers({0, 0, 1, 0, 0, 0, 0, 2}), s.Float(0.5F)});
  if (s.Flip()) x = s.Apply(kTranspose, {x}, {{"perm", Ints{0, 3, 2, 1}}});
  return s.Conv(x, s.Pick(4, 20));
}

// Some taps meet only padding, and the others may cross a block of the packed weights.
NodeId ConvolutionOfATinyImage(Sketch& s) {
  const int64_t pad = s.Pick(1, 2);
  const NodeId image = s.Input({s.Pick(1, 3), s.Pick(1, 130), s.Pick(1, 2), s.Pick(1, 2)});
  return s.Conv(image, s.Pick(2, 21), {2 * pad + 1, 2 * pad + 1},
                {{"pads", Ints(4, pad)}, {"strides", Ints{s.Pick(1, 2), s.Pick(1, 2)}}});
}

NodeId Winograd(Sketch& s) {
  const int64_t groups = s.Pick(0, 2) == 0 ? s.Pick(2, 3) : 1;
  const int64_t side = s.Flip() ? s.Pick(13, 22) : s.Pick(6, 8);
  const NodeId image = s.Input({s.Pick(1, 3), groups * s.Pick(16, 30), side, side + s.Pick(0, 2)});
  const Ints pads{s.Pick(0, 2), s.Pick(0, 2), s.Pick(0, 2), s.Pick(0, 2)};
  const NodeId x =
      s.Conv(image, groups * s.Pick(16, 40), {3, 3}, {{"group", groups}, {"pads", pads}});
  return MaybeActivate(s, MaybeAddInput(s, x));
}

NodeId DepthwiseOf(Sketch& s, NodeId x) {
  const int64_t channels = s.ShapeOf(x)[1];
  const Ints kernel{s.Pick(1, 5), s.Flip() ? 2 * s.Pick(1, 3) + 1 : s.Pick(1, 4)};
  return MaybeActivate(s, s.Conv(x, channels, kernel, WindowAttributes(s, channels)));
}

NodeId Depthwise(Sketch& s) { return DepthwiseOf(s, Image(s, s.Pick(2, 40))); }

NodeId DepthwiseInWholeTiles(Sketch& s) {
  const int64_t pad = s.Pick(1, 3);
  const int64_t channels = s.Pick(16, 40);
  const Ints pads{s.Pick(0, pad), s.Pick(0, pad), s.Pick(0, pad), s.Pick(0, pad)};
  return MaybeActivate(
      s, s.Conv(s.Input({1, channels, s.Pick(7, 9), s.Pick(20, 40)}), channels,
                {2 * pad + 1, 2 * pad + 1},
                {{"group", channels}, {"pads", pads}, {"strides", Ints(2, s.Pick(1, 2))}}));
}

NodeId ExpandDepthwise(Sketch& s) {
  const NodeId image = Image(s, s.Pick(1, 12));
  return DepthwiseOf(
      s, MaybeActivate(s, s.Conv(image, s.Pick(0, 5) == 0 ? s.Pick(200, 400) : s.Pick(2, 50))));
}

NodeId GatedProjection(Sketch& s) {
  const int64_t narrow = s.Pick(1, 30);
  const int64_t filters = narrow + s.Pick(0, 20);
  const NodeId shortcut = Image(s, narrow);
  const NodeId wide = s.Conv(shortcut, s.Pick(2, 40));
  const NodeId gate = s.Apply(kSigmoid, {s.Apply(kGlobalAveragePool, {wide})});
  NodeId x = s.Apply(kMul, {wide, gate});
  x = s.Conv(s.Flip() ? s.Apply(kRelu, {x}) : x, filters);
  return s.Apply(
      kConcat,
      {s.Apply(kAdd, {s.Channels(x, 0, narrow), shortcut}), s.Channels(x, narrow, filters)},
      {{"axis", int64_t{1}}});
}

// Each kind of convolution in turn, wide enough to be paired.
NodeId WideConvolutions(Sketch& s) {
  const auto width = [&] { return s.Pick(100, 130); };
  NodeId x = s.Input({s.Pick(1, 2), width(), 1, s.Pick(50, 60)});
  x = s.Conv(x, width(), {3, 3}, {{"pads", Ints(4, 1)}, {"strides", Ints{1, 2}}});
  x = s.Conv(s.Apply(kRelu, {s.BatchNorm(s.Apply(kSwish, {x}))}), width());
  const NodeId wide = MaybeActivate(s, s.Conv(x, s.Pick(200, 400)));
  const int64_t channels = s.ShapeOf(wide)[1];
  const NodeId mixed =
      s.Conv(wide, channels, {1, 3}, {{"group", channels}, {"pads", Ints{0, 1, 0, 1}}});
  const NodeId gate = s.Apply(kSigmoid, {s.Apply(kGlobalAveragePool, {mixed})});
  return s.Apply(kAdd, {s.Conv(s.Apply(kMul, {mixed, gate}), s.ShapeOf(x)[1]), x});
}

NodeId WideWinograd(Sketch& s) {
  const NodeId image = s.Input({1, s.Pick(96, 104), 4, s.Pick(98, 104)});
  return s.Conv(image, s.Pick(196, 210), {3, 3}, {{"pads", Ints(4, 1)}});
}

NodeId ScoreBias(Sketch& s, int64_t heads, int64_t queries, int64_t keys) {
  if (s.Pick(0, 3) == 0) return s.Weights({s.Flip() ? queries : 1, keys});
  // One value for each distance. Those past the reach, if it is short enough, are masked.
  const Tensor table = SeededFloats("table", {heads, queries + keys});
  const int64_t reach = s.Flip() ? s.Pick(0, 3) : keys;
  for (int64_t i = 0; i < table.elements(); ++i) {
    if (i % (queries + keys) > queries + reach) table.data<float>()[i] = -kernels::kInfinity;
  }
  const NodeId index = s.Apply(kAdd, {s.Offsets(queries, keys), s.Integer(queries)});
  return s.Apply(kGather, {s.Constant(table), index}, {{"axis", int64_t{1}}});
}

NodeId Attention(Sketch& s) {
  // Sometimes with enough queries for several blocks.
  const bool is_long = s.Pick(0, 3) == 0;
  const int64_t batch = is_long ? 1 : s.Pick(1, 2);
  const int64_t heads = is_long ? 1 : s.Pick(1, 3);
  const int64_t queries = is_long ? s.Pick(310, 350) : s.Pick(1, 40);
  const int64_t keys = is_long ? s.Pick(321, 350) : s.Pick(1, 50);
  const int64_t depth = s.Pick(1, 35);
  const auto split = [&](int64_t length, int64_t width, const Ints& axes) {
    return s.Apply(kTranspose, {s.Input({batch, length, heads, width})}, {{"perm", axes}});
  };
  NodeId scores =
      s.Apply(kMatMul, {split(queries, depth, {0, 2, 1, 3}), split(keys, depth, {0, 2, 3, 1})});
  scores = s.Apply(kDiv, {scores, s.Float(std::sqrt(static_cast<float>(depth)))});
  if (s.Pick(0, 4) > 0) scores = s.Apply(kAdd, {scores, ScoreBias(s, heads, queries, keys)});
  return s.Apply(kMatMul, {s.Apply(kSoftmax, {scores}), split(keys, s.Pick(4, 35), {0, 2, 1, 3})});
}

// A tensor of three axes that lies in memory in any order, with or without gaps.
NodeId Scattered(Sketch& s, const Shape& shape, Distribution distribution = {}) {
  if (s.Flip()) return s.Channels(s.Input({shape[0], shape[1] + 2, shape[2]}, distribution), 1, -1);
  return s.Apply(kTranspose, {s.Input({shape[0], shape[2], shape[1]}, distribution)},
                 {{"perm", Ints{0, 2, 1}}});
}

Shape Ragged(Sketch& s) { return {s.Pick(1, 3), s.Pick(1, 20), s.Pick(1, 70)}; }

NodeId Arithmetic(Sketch& s) {
  const Shape shape = Ragged(s);
  const Shape other{shape[0], s.Flip() ? shape[1] : 1, s.Flip() ? shape[2] : 1};
  const Op* const ops[] = {&kAdd, &kSub, &kMul, &kDiv};
  std::vector<NodeId> operands{Scattered(s, shape, {3, 0.5F}), Scattered(s, other, {-2, 0.5F})};
  if (s.Flip()) std::swap(operands[0], operands[1]);
  return s.Apply(*ops[s.Pick(0, 3)], operands);
}

NodeId Activation(Sketch& s) {
  // Far enough out to overflow a naive exponential.
  return MaybeActivate(
      s, Scattered(s, {s.Pick(1, 3), s.Pick(5, 20), s.Pick(3, 70)}, {0, s.Flip() ? 2.0F : 80.0F}));
}

NodeId BatchNorm(Sketch& s) { return s.BatchNorm(Scattered(s, Ragged(s))); }

NodeId RmsNorm(Sketch& s) {
  const Shape shape = Ragged(s);
  return s.Apply(kRMSNormalization, {Scattered(s, shape), s.Weights({shape[2]})});
}

NodeId Softmax(Sketch& s) {
  return s.Apply(kSoftmax, {Scattered(s, Ragged(s), {0, s.Flip() ? 1.0F : 60.0F})},
                 {{"axis", s.Pick(-3, 2)}});
}

NodeId GlobalAveragePool(Sketch& s) {
  return s.Apply(kGlobalAveragePool,
                 {s.Input({s.Pick(1, 3), s.Pick(1, 40), s.Pick(1, 9), s.Pick(1, 9)}, {1, 1})});
}

NodeId Movement(Sketch& s) {
  const Shape shape = Ragged(s);
  const int64_t axis = s.Pick(0, 2);
  NodeId x = s.Apply(kConcat, {Scattered(s, shape), Scattered(s, shape)}, {{"axis", axis}});
  const int64_t step = s.Flip() ? s.Pick(1, 3) : -s.Pick(1, 3);
  x = s.Apply(kSlice, {x, s.Integers({step > 0 ? 0 : -1}), s.Integers({step * 1000}),
                       s.Integers({s.Pick(1, 2)}), s.Integers({step})});
  const int64_t gathered = s.Pick(1, 2);
  const Tensor indexes = SeededIndexes("indexes", {2, s.Pick(1, 9)}, s.ShapeOf(x)[gathered]);
  return s.Apply(kReshape, {s.Apply(kGather, {x, s.Constant(indexes)}, {{"axis", gathered}}),
                            s.Integers({0, -1})});
}

constexpr Trial kTrials[] = {
    {"linear", Linear},
    {"large_linear", LargeLinear, true},
    {"batched_matmul", BatchedMatMul},
    {"convolution", Convolution},
    {"direct_convolution", DirectConvolution},
    {"chain_of_image_operators", ChainOfImageOperators},
    {"convolution_of_a_tiny_image", ConvolutionOfATinyImage},
    {"winograd", Winograd},
    {"depthwise", Depthwise},
    {"depthwise_in_whole_tiles", DepthwiseInWholeTiles},
    {"expand_depthwise", ExpandDepthwise},
    {"gated_projection", GatedProjection},
    {"wide_convolutions", WideConvolutions, true},
    {"wide_winograd", WideWinograd, true},
    {"attention", Attention},
    {"arithmetic", Arithmetic},
    {"activation", Activation},
    {"batch_norm", BatchNorm},
    {"rms_norm", RmsNorm},
    {"softmax", Softmax},
    {"global_average_pool", GlobalAveragePool},
    {"movement", Movement},
};

}  // namespace

std::span<const Trial> Trials() {
  static const std::vector<Trial> all = [] {
    std::vector<Trial> trials(std::begin(kTrials), std::end(kTrials));
    for (const auto group : {ImageTrials, IndexTrials, RowTrials})
      std::ranges::copy(group(), std::back_inserter(trials));
    return trials;
  }();
  return all;
}

}  // namespace nightbench::engine
