// Reformer (Kitaev and others, 2020) with its masked-language head, in the default configuration
// and with the parameter names of transformers.
#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

using namespace engine;

constexpr int64_t kVocabulary = 320;
constexpr int64_t kWidth = 256;
constexpr int64_t kFeedForward = 512;
constexpr int64_t kHeads = 12;
constexpr int64_t kHeadWidth = 64;
constexpr float kScoreScale = 0.125F;
constexpr int kLayers = 6;  // Local and hashed attention in turn.
constexpr int64_t kChunk = 64;
constexpr int64_t kBuckets = 128;
constexpr int64_t kAxialSide = 64;

// Between its projections, attention works on [batch, positions, heads, head width].
class Reformer {
 public:
  explicit Reformer(Net& net) : net_(net), length_(net.SizesOf(net.Input(0), 1, 2)) {}

  void Define() {
    // The two streams of a reversible network.
    NodeId attended = Embed("reformer.embeddings");
    NodeId hidden = attended;
    for (int layer = 0; layer < kLayers; ++layer) {
      const std::string name = Child("reformer.encoder.layers", layer);
      NodeId x = Norm(name + ".attention", hidden);
      const std::string attention = name + ".attention.self_attention";
      x = layer % 2 == 0 ? LocalAttention(attention, x) : HashedAttention(attention, x);
      x = net_.Linear(name + ".attention.output.dense", net_.Reshape(attention, x, {0, 0, -1}),
                      {kWidth, false});
      attended = net_.Add(attended, x);
      x = Norm(name + ".feed_forward", attended);
      x = net_.Relu(net_.Linear(name + ".feed_forward.dense.dense", x, {kFeedForward}));
      hidden = net_.Add(hidden, net_.Linear(name + ".feed_forward.output.dense", x, {kWidth}));
    }
    const NodeId both = Norm("reformer.encoder", net_.Concat({attended, hidden}, 2));
    net_.Output(net_.Linear("lm_head.decoder", both, {kVocabulary, false}));
    // transformers 5 keeps this bias, but never adds it.
    net_.Parameter({"lm_head.bias", {kVocabulary}, {}});
  }

 private:
  // A position's vector joins one for its row in a square with one for its column.
  NodeId Embed(const std::string& name) {
    const auto axial = [&](int axis, const Shape& shape) {
      const NodeId table =
          net_.Parameter({Child(name + ".position_embeddings.weights", axis), shape, {0, 0.5F}});
      return net_.Map(kExpand, {table, net_.Integers({kAxialSide, kAxialSide, 1})});
    };
    NodeId positions =
        net_.Concat({axial(0, {kAxialSide, 1, 64}), axial(1, {1, kAxialSide, 192})}, 2);
    positions = net_.Map(
        kSlice, {net_.Reshape(name, positions, {-1, kWidth}), net_.Integers({0}), length_});
    const NodeId words =
        net_.Parameter({name + ".word_embeddings.weight", {kVocabulary, kWidth}, {}});
    return net_.Add(net_.Apply(kGather, name, {words, net_.Input(0)}), positions);
  }

  NodeId LocalAttention(const std::string& name, NodeId x) {
    const NodeId queries = Windows(Heads(name + ".query", x), kChunk);
    const NodeId keys = Windows(Wrapped(Heads(name + ".key", x)), 2 * kChunk);
    const NodeId values = Windows(Wrapped(Heads(name + ".value", x)), 2 * kChunk);
    return Attend(name, queries, keys, values, kAbsent);
  }

  // Tokens are sorted by bucket, so that alike ones share a chunk. Queries double as keys.
  NodeId HashedAttention(const std::string& name, NodeId x) {
    const NodeId shared = Heads(name + ".query_key", x);
    const NodeId order = ArgSort(Hash(name, shared));
    const NodeId wrapped = Wrapped(net_.Transpose(name, order, {0, 2, 1}));
    const NodeId sorted = Reorder(shared, wrapped);
    const NodeId ones = net_.Constant(Tensor::Of({kHeadWidth}, std::vector(kHeadWidth, 1.0F)));
    const NodeId keys = net_.Map(kRMSNormalization, {sorted, ones}, {{"epsilon", 1e-6F}});
    const NodeId values = Reorder(Heads(name + ".value", x), wrapped);

    // A token would match itself best of all, so it may not.
    std::vector<float> mask(kChunk * 2 * kChunk);
    for (int64_t i = 0; i < kChunk; ++i) mask[i * 2 * kChunk + kChunk + i] = -kernels::kInfinity;
    const NodeId mixed =
        Attend(name, net_.Slice(Windows(sorted, 2 * kChunk), 2, kChunk), Windows(keys, 2 * kChunk),
               Windows(values, 2 * kChunk), net_.Constant(Tensor::Of({kChunk, 2 * kChunk}, mask)));
    return Reorder(mixed, net_.Transpose(name, ArgSort(order), {0, 2, 1}));
  }

  // [batch, heads, positions]. transformers draws new rotations on each call; ours are seeded.
  NodeId Hash(const std::string& name, NodeId vectors) {
    const NodeId rotations =
        net_.Constant(SeededFloats(name + ".rotations", {kHeads, kHeadWidth, kBuckets / 2}));
    const NodeId rotated = net_.Apply(kMatMul, name + ".hash",
                                      {net_.Transpose(name, vectors, {0, 2, 1, 3}), rotations});
    return net_.Map(kArgMax, {net_.Concat({rotated, net_.Map(kNeg, {rotated})}, -1)},
                    {{"axis", int64_t{-1}}, {"keepdims", int64_t{0}}, {kIsChoice, int64_t{1}}});
  }

  NodeId ArgSort(NodeId x) {
    return net_.Map(kTopKIndices, {x, length_}, {{"largest", int64_t{0}}});
  }

  // Each head takes its positions in its own order.
  NodeId Reorder(NodeId x, NodeId order) {
    order = net_.Map(
        kExpand, {net_.Map(kUnsqueeze, {order, net_.Integers({3})}), net_.Integers({kHeadWidth})});
    return net_.Map(kGatherElements, {x, order}, {{"axis", int64_t{1}}});
  }

  // Each chunk also sees the one before it, and the first sees the last.
  NodeId Wrapped(NodeId x) {
    return net_.Map(kPad, {x, net_.Integers({kChunk, 0}), kAbsent, net_.Integers({1})},
                    {{"mode", "wrap"}});
  }

  NodeId Windows(NodeId x, int64_t size) {
    return net_.Map(kUnfold, {x}, {{"axis", int64_t{1}}, {"size", size}, {"step", kChunk}});
  }

  // The operands are [batch, chunks, positions, heads, head width].
  NodeId Attend(const std::string& name, NodeId queries, NodeId keys, NodeId values, NodeId mask) {
    const Ints by_head{0, 1, 3, 2, 4};
    NodeId scores = net_.Apply(
        kMatMul, name + ".scores",
        {net_.Transpose(name, queries, by_head), net_.Transpose(name, keys, {0, 1, 3, 4, 2})});
    scores = net_.Mul(scores, net_.Float(kScoreScale));
    if (mask != kAbsent) scores = net_.Add(scores, mask);
    const NodeId mixed = net_.Apply(
        kMatMul, name, {net_.Map(kSoftmax, {scores}), net_.Transpose(name, values, by_head)});
    const NodeId shape =
        net_.Concat({net_.SizesOf(net_.Input(0), 0, 2), net_.Integers({kHeads, kHeadWidth})}, 0);
    return net_.Apply(kReshape, name, {net_.Transpose(name, mixed, by_head), shape});
  }

  NodeId Heads(const std::string& name, NodeId x) {
    return net_.Reshape(name, net_.Linear(name, x, {kHeads * kHeadWidth, false, 1.3F}),
                        {0, 0, kHeads, kHeadWidth});
  }

  NodeId Norm(const std::string& module, NodeId x) {
    return net_.LayerNorm(module + ".layer_norm", x, 1e-12F);
  }

  Net& net_;
  NodeId length_;
};

}  // namespace

std::vector<Model> ReformerModels() {
  return {{.name = "Reformer",
           .aliases = {},
           .suite = "huggingface",
           .batch = 16,
           .extents = {{.symbol = kSeq,
                        .nominal = 4096,
                        .small = 4 * kChunk,
                        .step = kChunk,
                        .is_sequence = true,
                        .least = 2 * kChunk,
                        .most = kAxialSide * kAxialSide}},
           .inputs = {{"input_ids", {Dim::Symbol(kBatch), Dim::Symbol(kSeq)}, kVocabulary}},
           .define = [](Net& net) { Reformer(net).Define(); }}};
}

}  // namespace nightbench::models
