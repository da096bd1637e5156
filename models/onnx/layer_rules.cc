// Products, normalisations and the operators on images.
#include <cmath>

#include "models/onnx/lowering.h"

namespace nightbench::models {
namespace {

using namespace engine;

NodeId Scaled(Lowering& at, NodeId x, const char* attribute) {
  const float factor = at.Get(attribute, 1.0F);
  return factor == 1 ? x : at.Add(kMul, {x, at.Float(factor)});
}

NodeId Gemm(Lowering& at) {
  const auto matrix = [&](size_t slot, const char* transposes) {
    at.Require(at.Rank(at[slot]) == 2, "the operands must be matrices");
    return at.Get<int64_t>(transposes) != 0 ? at.Transpose(at[slot], {1, 0}) : at[slot];
  };
  const NodeId product =
      Scaled(at, at.Add(kMatMul, {matrix(0, "transA"), matrix(1, "transB")}), "alpha");
  return at.Has(2) ? at.Add(kAdd, {product, Scaled(at, at[2], "beta")}) : product;
}

// A value with a letter for each axis.
struct Term {
  NodeId value;
  std::string letters;
};

bool Holds(const std::string& letters, char letter) {
  return letters.find(letter) != std::string::npos;
}

// Sums over the letters that `wanted` lacks, and puts the others in its order.
NodeId Arrange(Lowering& at, Term term, const std::string& wanted) {
  Ints summed;
  for (int64_t axis = 0; axis < std::ssize(term.letters); ++axis) {
    if (!Holds(wanted, term.letters[axis])) summed.push_back(axis);
  }
  if (!summed.empty())
    term.value = at.Add(kReduceSum, {term.value, at.Integers(summed)}, {{"keepdims", int64_t{0}}});
  std::erase_if(term.letters, [&](char letter) { return !Holds(wanted, letter); });
  Ints permutation;
  for (const char letter : wanted)
    permutation.push_back(static_cast<int64_t>(term.letters.find(letter)));
  return at.Transpose(term.value, permutation);
}

Term Contract(Lowering& at, const Term& a, const Term& b, const std::string& result) {
  std::string stacked, rows, columns, depth;
  for (const char letter : result) {
    (!Holds(b.letters, letter) ? rows : Holds(a.letters, letter) ? stacked : columns) += letter;
  }
  for (const char letter : a.letters) {
    if (Holds(b.letters, letter) && !Holds(result, letter)) depth += letter;
  }
  const int64_t outer = std::ssize(stacked);
  const auto matrices = [&](NodeId x, int64_t cut) {
    return at.Reshape(
        x, at.Join({at.Sizes(x, 0, outer), at.Count(x, outer, cut), at.Count(x, cut, at.Rank(x))}));
  };
  const NodeId left = Arrange(at, a, stacked + rows + depth);
  const NodeId right = Arrange(at, b, stacked + depth + columns);
  const int64_t rows_end = outer + std::ssize(rows);
  const int64_t depth_end = outer + std::ssize(depth);
  const NodeId product = at.Add(kMatMul, {matrices(left, rows_end), matrices(right, depth_end)});
  const NodeId shape = at.Join({at.Sizes(product, 0, outer), at.Sizes(left, outer, rows_end),
                                at.Sizes(right, depth_end, at.Rank(right))});
  return {at.Reshape(product, shape), stacked + rows + columns};
}

NodeId Einsum(Lowering& at) {
  std::string equation = at.Get<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string operands = equation.substr(0, arrow);
  const size_t comma = operands.find(',');
  at.Require(arrow != std::string::npos && !Holds(equation, '.') &&
                 at.inputs().size() == (comma == std::string::npos ? 1 : 2),
             "only one or two operands, with -> and without an ellipsis, are supported");
  const auto letters = [&](const std::string& text) {
    for (const char letter : text) {
      at.Require(std::isalpha(static_cast<unsigned char>(letter)) &&
                     std::ranges::count(text, letter) == 1 && Holds(operands, letter),
                 "only letters that a term does not repeat are supported");
    }
    return text;
  };
  const auto term = [&](size_t slot, const std::string& text) {
    at.Require(std::ssize(text) == at.Rank(at[slot]), "the equation does not fit the operands");
    return Term{at[slot], letters(text)};
  };
  const std::string result = letters(equation.substr(arrow + 2));
  const Term first = term(0, operands.substr(0, comma));
  return Arrange(
      at, at.Has(1) ? Contract(at, first, term(1, operands.substr(comma + 1)), result) : first,
      result);
}

// A window over one axis is one over an image that is one row high.
NodeId Slide(Lowering& at, const Op& op) {
  NodeIds inputs = at.inputs();
  Attributes attributes = at.node().attributes;
  if (at.Rank(at[0]) != 3) return at.Add(op, inputs, attributes);
  for (size_t slot = 0; slot < 2 && at.Has(slot); ++slot)
    inputs[slot] = at.Unsqueeze(at[slot], {2});
  for (auto& [name, value] : attributes) {
    Ints* list = std::get_if<Ints>(&value);
    if (list == nullptr) continue;
    if (name == "pads" && list->size() == 2) list->insert(list->begin() + 1, 0);
    list->insert(list->begin(), name == "pads" || name == "output_padding" ? 0 : 1);
  }
  return at.Squeeze(at.Add(op, inputs, attributes), {2});
}

template <const Op& kOp>
NodeId Convolve(Lowering& at) {
  at.Require(at.Rank(at[1]) > 2, "the weights have no kernel");
  const Ints kernel = ValuesOf({at.Shape(at[1]).begin() + 2, at.Shape(at[1]).end()});
  at.Require(at.Get("kernel_shape", kernel) == kernel, "kernel_shape is not that of the weights");
  return Slide(at, kOp);
}

template <const Op& kOp>
NodeId Pool(Lowering& at) {
  return Slide(at, kOp);
}

NodeId Resize(Lowering& at) {
  at.Require(at.Rank(at[0]) == 4, "only images of two dimensions are supported");
  Attributes attributes = at.node().attributes;
  if (at.Has(3) && at.Shape(at[3]) != Dims{0})
    return at.Add(kResize, {at[0], kAbsent, kAbsent, at[3]}, attributes);
  at.Require(at.Has(2), "it has neither scales nor sizes");
  const std::vector<double> given = at.Numbers(at[2]);
  const Ints axes = at.Get("axes", RowMajor(4));
  at.Require(axes.size() == given.size(), "scales needs one value for each axis");
  std::vector<float> scales(4, 1);
  for (size_t i = 0; i < axes.size(); ++i)
    scales.at(axes[i] < 0 ? axes[i] + 4 : axes[i]) = given[i];
  at.Require(scales[0] == 1 && scales[1] == 1, "only the last two axes can be resized");
  attributes[kHeightScale] = scales[2];
  attributes[kWidthScale] = scales[3];
  return at.Add(kResize, {at[0]}, attributes);
}

NodeId AxesFrom(Lowering& at, int64_t first) {
  const Order axes = RowMajor(at.Rank(at[0]));
  at.Require(first < std::ssize(axes), "the input has too few axes");
  return at.Integers({axes.begin() + first, axes.end()});
}

NodeId GlobalMaxPool(Lowering& at) { return at.Add(kReduceMax, {at[0], AxesFrom(at, 2)}); }

// The input with its axes from `axis` on merged into one.
NodeId MergedFrom(Lowering& at, int64_t axis) {
  if (axis == at.Rank(at[0]) - 1) return at[0];
  return at.Reshape(at[0],
                    at.Join({at.Sizes(at[0], 0, axis), at.Count(at[0], axis, at.Rank(at[0]))}));
}

// The engine normalises the last axis, with vectors for the scale and the bias.
NodeId Normalize(Lowering& at, const Op& op) {
  const int64_t axis = at.Axis(-1);
  const int64_t rank = at.Rank(at[0]);
  const Attributes attributes{{"epsilon", at.Get("epsilon", 1e-5F)}};
  const auto is_vector = [&](size_t slot) {
    return !at.Has(slot) || at.Shape(at[slot]) == Dims{at.Shape(at[0]).back()};
  };
  if (axis == rank - 1 && is_vector(1) && is_vector(2)) return at.Add(op, at.inputs(), attributes);
  const NodeId ones = at.Add(kExpand, {at.Float(1), at.Count(at[0], axis, rank)});
  const NodeId plain = at.ReshapeLike(at.Add(op, {MergedFrom(at, axis), ones}, attributes), at[0]);
  const NodeId scaled = at.Add(kMul, {plain, at[1]});
  return at.Has(2) ? at.Add(kAdd, {scaled, at[2]}) : scaled;
}

NodeIds LayerNormalization(Lowering& at) {
  const NodeId result = Normalize(at, kLayerNormalization);
  if (at.node().outputs.size() == 1) return {result};
  const NodeId axes = AxesFrom(at, at.Axis(-1));
  const NodeId mean = at.Add(kReduceMean, {at[0], axes});
  const NodeId centred = at.Add(kSub, {at[0], mean});
  const NodeId variance = at.Add(kReduceMean, {at.Add(kMul, {centred, centred}), axes});
  const NodeId deviation =
      at.Add(kSqrt, {at.Add(kAdd, {variance, at.Float(at.Get("epsilon", 1e-5F))})});
  return {result, mean, at.Add(kReciprocal, {deviation})};
}

NodeId RmsNormalization(Lowering& at) { return Normalize(at, kRMSNormalization); }

// Before opset 13, a softmax took in every axis from `axis` on.
bool SpansLaterAxes(const Lowering& at) { return at.node().version < 13; }

NodeId Softmax(Lowering& at) {
  if (!SpansLaterAxes(at)) return at.Add(kSoftmax, {at[0]}, at.node().attributes);
  return at.ReshapeLike(at.Add(kSoftmax, {MergedFrom(at, at.Axis(1))}), at[0]);
}

NodeId LogSoftmax(Lowering& at) {
  const NodeId axes = SpansLaterAxes(at) ? AxesFrom(at, at.Axis(1)) : at.Integers({at.Axis(-1)});
  const NodeId shifted = at.Add(kSub, {at[0], at.Add(kReduceMax, {at[0], axes})});
  return at.Add(kSub,
                {shifted, at.Add(kFastLog, {at.Add(kReduceSum, {at.Add(kExp, {shifted}), axes})})});
}

}  // namespace

std::vector<OnnxRule> LayerRules() {
  return {
      Direct(kBatchNormalization, "epsilon momentum training_mode=0"),
      Direct(kGlobalAveragePool),
      Direct(kGridSample, "align_corners mode padding_mode", "float32 images of 2 dimensions"),
      Direct(kGroupNormalization, "epsilon num_groups stash_type=1", "a scale for each channel"),
      Direct(kInstanceNormalization, "epsilon"),
      {"AveragePool", One(Pool<kAveragePool>),
       "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
       "1 or 2 dimensions; pads smaller than the kernel"},
      {"MaxPool", One(Pool<kMaxPool>),
       "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
       "as AveragePool; no indices"},
      {"ConvTranspose", One(Convolve<kConvTranspose>),
       "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
       "1 or 2 dimensions"},
      {"Resize", One(Resize),
       "antialias=0 axes "
       "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_"
       "corners|asymmetric "
       "cubic_coeff_a exclude_outside extrapolation_value keep_aspect_ratio_policy=stretch mode "
       "nearest_mode",
       "the height and width of float32 images; align_corners needs whole sizes"},
      Direct(kMatMul, {}, "float32"),
      {"Conv", One(Convolve<kConv>), "auto_pad dilations group kernel_shape pads strides",
       "1 or 2 dimensions"},
      {"Einsum", One(Einsum), "equation",
       "1 or 2 operands, with `->`; no ellipsis or diagonal; products in float32"},
      {"Gemm", One(Gemm), "alpha beta transA transB", "float32"},
      {"GlobalMaxPool", One(GlobalMaxPool)},
      {"LayerNormalization", LayerNormalization, "axis epsilon stash_type=1"},
      {"LogSoftmax", One(LogSoftmax), "axis"},
      {"RMSNormalization", One(RmsNormalization), "axis epsilon stash_type=1"},
      {"Softmax", One(Softmax), "axis"},
  };
}

}  // namespace nightbench::models
