// Constants, views, indexing and reductions.
#include <cmath>

#include "models/onnx/lowering.h"

namespace nightbench::models {
namespace {

using namespace engine;

NodeId Constant(Lowering& at) {
  const OnnxNode& node = at.node();
  if (!node.tensors.empty()) return at.Constant(node.tensors.begin()->second);
  if (node.attributes.contains("value_float")) return at.Float(at.Get<float>("value_float"));
  if (node.attributes.contains("value_int")) return at.Integer(at.Get<int64_t>("value_int"));
  at.Require(node.attributes.contains("value_ints"), "it has no value of a supported type");
  return at.Integers(at.Get<Ints>("value_ints"));
}

NodeId ConstantOfShape(Lowering& at) {
  const NodeId value = at.node().attribute_names.empty() ? at.Float(0) : Constant(at);
  return at.Add(kExpand, {at.Reshape(value, at.Integers({})), at[0]});
}

NodeId Size(Lowering& at) { return at.Squeeze(at.Count(at[0], 0, at.Rank(at[0])), {0}); }

// For operators whose axes were an attribute before they became an input.
template <const Op& kOp>
NodeId WithAxes(Lowering& at) {
  Attributes attributes = at.node().attributes;
  attributes.erase("axes");
  return at.Add(kOp, {at[0], at.InputOr(1, "axes")}, std::move(attributes));
}

// An empty axis would give the extreme of an int64, whatever the file's type is.
template <const Op& kOp>
NodeId Extreme(Lowering& at) {
  const NodeId result = WithAxes<kOp>(at);
  if (at.IsFloat(at[0]) || at.InputType(0) == OnnxType::kInt64 || Product(at.Shape(at[0])) != 0)
    return result;
  const bool is_flag = at.InputType(0) == OnnxType::kBool;
  return at.Add(kClip,
                {result, at.Integer(is_flag ? 0 : INT32_MIN), at.Integer(is_flag ? 1 : INT32_MAX)});
}

// Folds `x` over the node's axes.
NodeId SumOf(Lowering& at, NodeId x) {
  return at.Add(kReduceSum, {x, at.InputOr(1, "axes")},
                {{"keepdims", at.Get<int64_t>("keepdims", 1)},
                 {"noop_with_empty_axes", at.Get<int64_t>("noop_with_empty_axes")}});
}

NodeId ReduceL1(Lowering& at) { return SumOf(at, at.Add(kAbs, {at[0]})); }
NodeId ReduceSumSquare(Lowering& at) { return SumOf(at, at.Add(kMul, {at[0], at[0]})); }
NodeId ReduceL2(Lowering& at) { return at.Add(kSqrt, {ReduceSumSquare(at)}); }

NodeId CumSum(Lowering& at) {
  const double axis = at.Number(at[1]);
  at.Require(std::abs(axis) <= kMaxRank, "there is no such axis");
  return at.Add(kCumSum, {at[0]}, {{"axis", static_cast<int64_t>(axis)}});
}

NodeIds TopK(Lowering& at) {
  return {at.Add(kTopK, at.inputs(), at.node().attributes),
          at.Add(kTopKIndices, at.inputs(), at.node().attributes)};
}

NodeId Element(Lowering& at, NodeId vector, int64_t index) {
  return at.Add(kGather, {vector, at.Integers({index})});
}

NodeIds Split(Lowering& at) {
  const int64_t axis = at.Axis(0);
  const int64_t count = std::ssize(at.node().outputs);
  const NodeId lengths = at.InputOr(1, "split");
  at.Require(
      lengths == kAbsent ? at.Get("num_outputs", count) == count : at.Shape(lengths) == Dims{count},
      "the number of outputs is not that of the pieces");
  const NodeId whole = at.Size(at[0], axis);
  const NodeId even =
      at.Add(kDiv, {at.Add(kAdd, {whole, at.Integer(count - 1)}), at.Integer(count)});
  NodeIds pieces;
  NodeId start = at.Integers({0});
  for (int64_t i = 0; i < count; ++i) {
    const NodeId end = at.Add(kAdd, {start, lengths == kAbsent ? even : Element(at, lengths, i)});
    pieces.push_back(at.Add(kSlice, {at[0], start, end, at.Integers({axis})}));
    start = end;
  }
  const Dim rest = at.Node(start).type.contents->front() - at.Shape(at[0])[axis];
  at.Require(lengths == kAbsent || !rest.is_constant() || rest == 0,
             "the pieces do not add up to the axis");
  return pieces;
}

// Each axis gets a new one before it, along which it is broadcast.
NodeId Tile(Lowering& at) {
  const int64_t rank = at.Rank(at[0]);
  at.Require(at.Shape(at[1]) == Dims{rank}, "there must be one repeat for each axis");
  Ints new_axes;
  NodeIds repeats;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const NodeId repeat = Element(at, at[1], axis);
    if (at.Node(repeat).type.contents != Dims{1}) {
      new_axes.push_back(std::ssize(repeats));
      repeats.push_back(repeat);
    }
    repeats.push_back(at.Integers({1}));
  }
  if (new_axes.empty()) return at[0];
  const NodeId spread = at.Add(kExpand, {at.Unsqueeze(at[0], new_axes), at.Join(repeats)});
  return at.Reshape(spread, at.Add(kMul, {at.Sizes(at[0], 0, rank), at[1]}));
}

NodeId Positions(Lowering& at, NodeId count) {
  return at.Add(kRange, {at.Integer(0), count, at.Integer(1)});
}

NodeId Range(Lowering& at) {
  if (!at.IsFloat(at[0])) return at.Add(kRange, at.inputs());
  // Exporters count in floats up to a size that they have cast.
  const Node& limit = at.Node(at[1]);
  if (limit.Is(kCast) && at.Number(at[0]) == 0 && at.Number(at[2]) == 1) {
    return at.AsFloat(Positions(at, limit.input(0)));
  }
  const double count = std::ceil((at.Number(at[1]) - at.Number(at[0])) / at.Number(at[2]));
  at.Require(std::abs(count) < 0x1p40, "the range has no end");
  const NodeId steps = at.AsFloat(Positions(at, at.Integer(static_cast<int64_t>(count))));
  return at.Add(kAdd, {at.Add(kMul, {steps, at[2]}), at[0]});
}

NodeId Trilu(Lowering& at) {
  const int64_t rank = at.Rank(at[0]);
  at.Require(rank >= 2, "the input is not a matrix");
  const NodeId rows = at.Unsqueeze(Positions(at, at.Size(at[0], rank - 2)), {1});
  const NodeId columns = at.Unsqueeze(Positions(at, at.Size(at[0], rank - 1)), {0});
  const NodeId diagonal = at.Has(1) ? at.Reshape(at[1], at.Integers({})) : at.Integer(0);
  const NodeId kept = at.Add(at.Get<int64_t>("upper", 1) != 0 ? kGreaterOrEqual : kLessOrEqual,
                             {at.Add(kSub, {columns, rows}), diagonal});
  return at.Add(kWhere, {kept, at[0], at.Scalar(at[0], 0)});
}

// Validates the image, and gives `blocksize`.
int64_t BlockOf(Lowering& at) {
  const auto block = at.Get<int64_t>("blocksize");
  at.Require(at.Rank(at[0]) == 4 && block >= 1 && block < 1 << 20,
             "it takes an image and a positive blocksize");
  return block;
}

NodeId DepthToSpace(Lowering& at) {
  const int64_t block = BlockOf(at);
  const bool depth_first = at.Get<std::string>("mode", "DCR") == "DCR";
  const NodeId batch = at.Size(at[0], 0);
  const NodeId depth = at.Add(kDiv, {at.Size(at[0], 1), at.Integer(block * block)});
  const NodeId blocks = at.Integers({block, block});
  const NodeId plane = at.Sizes(at[0], 2, 4);
  const NodeId split = at.Reshape(
      at[0], at.Join({batch, depth_first ? blocks : depth, depth_first ? depth : blocks, plane}));
  return at.Reshape(
      at.Transpose(split, depth_first ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 1, 4, 2, 5, 3}),
      at.Join({batch, depth, at.Add(kMul, {plane, blocks})}));
}

NodeId SpaceToDepth(Lowering& at) {
  const NodeId block = at.Integers({BlockOf(at)});
  const NodeId height = at.Add(kDiv, {at.Size(at[0], 2), block});
  const NodeId width = at.Add(kDiv, {at.Size(at[0], 3), block});
  const NodeId split =
      at.Reshape(at[0], at.Join({at.Sizes(at[0], 0, 2), height, block, width, block}));
  const NodeId blocks = at.Transpose(split, {0, 3, 5, 1, 2, 4});
  return at.Reshape(blocks, at.Join({at.Size(at[0], 0), at.Count(blocks, 1, 4), height, width}));
}

}  // namespace

std::vector<OnnxRule> ShapeRules() {
  constexpr std::string_view kReduces = "axes keepdims noop_with_empty_axes";
  return {
      Direct(kArgMax, "axis keepdims select_last_index"),
      Direct(kArgMin, "axis keepdims select_last_index"),
      Direct(kGatherElements, "axis"),
      Direct(kPad, "mode"),
      {"TopK", TopK, "axis largest sorted"},
      Direct(kConcat, "axis"),
      Direct(kExpand),
      Direct(kFlatten, "axis"),
      Direct(kGather, "axis"),
      Direct(kGatherND, "batch_dims=0"),
      Direct(kReshape, "allowzero"),
      Direct(kScatterND, "reduction=none"),
      Direct(kShape, "start end"),
      Direct(kSlice),
      Direct(kTranspose, "perm"),
      {"Constant", One(Constant), "value value_float value_floats value_int value_ints"},
      {"ConstantOfShape", One(ConstantOfShape), "value"},
      {"CumSum", One(CumSum), "exclusive=0 reverse=0"},
      {"DepthToSpace", One(DepthToSpace), "blocksize mode=DCR|CRD"},
      {"Range", One(Range), "stash_type"},
      {"ReduceL1", One(ReduceL1), kReduces},
      {"ReduceL2", One(ReduceL2), kReduces, "float32"},
      {"ReduceMax", One(Extreme<kReduceMax>), kReduces},
      {"ReduceMean", One(WithAxes<kReduceMean>), kReduces, "no empty axis"},
      {"ReduceMin", One(Extreme<kReduceMin>), kReduces},
      {"ReduceProd", One(WithAxes<kReduceProd>), kReduces},
      {"ReduceSum", One(WithAxes<kReduceSum>), kReduces},
      {"ReduceSumSquare", One(ReduceSumSquare), kReduces},
      {"Size", One(Size)},
      {"SpaceToDepth", One(SpaceToDepth), "blocksize"},
      {"Split", Split, "axis num_outputs split"},
      {"Squeeze", One(WithAxes<kSqueeze>), "axes"},
      {"Tile", One(Tile)},
      {"Trilu", One(Trilu), "upper"},
      {"Unsqueeze", One(WithAxes<kUnsqueeze>), "axes"},
  };
}

}  // namespace nightbench::models
