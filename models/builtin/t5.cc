// T5 (Raffel and others, 2019), with the parameter names of transformers. One forward pass gives
// the logits of every decoder position.
#include <fmt/format.h>

#include <cmath>

#include "models/builtin/builtin.h"

namespace nightbench::models {
namespace {

using namespace engine;

struct Config {
  int64_t width;
  int64_t feed_forward;
  int64_t heads;
  int layers;
};

constexpr int64_t kVocabulary = 32128;
constexpr int64_t kHeadWidth = 64;
constexpr int64_t kBuckets = 32;
constexpr int64_t kMaxDistance = 128;

// Near distances get a bucket each, and far ones share buckets on a logarithmic scale.
int64_t BucketOf(int64_t offset, bool causal) {
  const int64_t buckets = causal ? kBuckets : kBuckets / 2;
  const int64_t first = !causal && offset > 0 ? buckets : 0;
  const int64_t distance = causal ? std::max<int64_t>(-offset, 0) : std::abs(offset);
  const int64_t exact = buckets / 2;
  if (distance < exact) return first + distance;
  // In base 2, the distances that lie exactly on a boundary suffer no rounding.
  const double far = std::log2(static_cast<double>(distance) / exact) * (buckets - exact) /
                     std::log2(static_cast<double>(kMaxDistance) / exact);
  return first + std::min(exact + static_cast<int64_t>(far), buckets - 1);
}

class T5 {
 public:
  T5(Net& net, const Config& config) : net_(net), config_(config) {}

  void Define() {
    const NodeId embedding = net_.Parameter(
        {.name = "shared.weight",
         .shape = {kVocabulary, config_.width},
         .seeded = {},
         .tied = {"encoder.embed_tokens.weight", "decoder.embed_tokens.weight", "lm_head.weight"}});
    // Early checkpoints hold a bias table for cross-attention, which was never used.
    net_.Ignore("decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight");
    const NodeId encoded = Stack("encoder", embedding, net_.Input(0), kAbsent);
    const NodeId decoded = Stack("decoder", embedding, net_.Input(1), encoded);
    const NodeId scale = net_.Float(1 / std::sqrt(static_cast<float>(config_.width)));
    net_.Output(net_.Project("lm_head", net_.Apply(kMul, "lm_head", {decoded, scale}), embedding));
  }

 private:
  // A decoder is a stack that attends to `encoded`.
  NodeId Stack(const std::string& name, NodeId embedding, NodeId tokens, NodeId encoded) {
    const NodeId bias =
        PositionBias(name + ".block.0.layer.0.SelfAttention", tokens, encoded != kAbsent);
    NodeId x = net_.Apply(kGather, name + ".embed_tokens", {embedding, tokens});
    for (int block = 0; block < config_.layers; ++block) {
      int count = 0;
      const auto add_layer = [&](const char* kind, const auto& compute) {
        const std::string layer = fmt::format("{}.block.{}.layer.{}", name, block, count++);
        x = net_.Apply(kAdd, layer, {x, compute(layer + kind, Norm(layer + ".layer_norm", x))});
      };
      add_layer(".SelfAttention",
                [&](const auto& layer, NodeId h) { return Attention(layer, h, h, bias); });
      if (encoded != kAbsent) {
        add_layer(".EncDecAttention", [&](const auto& layer, NodeId h) {
          return Attention(layer, h, encoded, kAbsent);
        });
      }
      add_layer(".DenseReluDense",
                [&](const auto& layer, NodeId h) { return FeedForward(layer, h); });
    }
    return Norm(name + ".final_layer_norm", x);
  }

  // [heads, queries, keys]. A decoder's includes its causal mask.
  NodeId PositionBias(const std::string& layer, NodeId tokens, bool causal) {
    const std::string name = layer + ".relative_attention_bias";
    const NodeId length =
        net_.Apply(kGather, name, {net_.Apply(kShape, name, {tokens}), net_.Integer(1)});
    const NodeId positions = net_.Apply(kRange, name, {net_.Integer(0), length, net_.Integer(1)});
    const auto along = [&](int64_t axis) {
      return net_.Apply(kUnsqueeze, name, {positions, net_.Integers({1 - axis})});
    };
    const NodeId offset = net_.Apply(kSub, name, {along(1), along(0)});
    const NodeId limit = net_.Integer(kMaxDistance);
    const NodeId clipped = net_.Apply(kClip, name, {offset, net_.Integer(-kMaxDistance), limit});
    const NodeId index = net_.Apply(kAdd, name + ".index", {clipped, limit});

    Ints buckets;
    std::vector<float> mask;
    for (int64_t distance = -kMaxDistance; distance <= kMaxDistance; ++distance) {
      buckets.push_back(BucketOf(distance, causal));
      mask.push_back(distance > 0 ? -kernels::kInfinity : 0);
    }
    const NodeId table = net_.Parameter({name + ".weight", {kBuckets, config_.heads}, {}});
    NodeId by_offset = net_.Apply(kGather, name + ".table", {table, net_.Integers(buckets)});
    if (causal) {
      by_offset = net_.Apply(kAdd, name + ".mask",
                             {by_offset, net_.Constant(Tensor::Of({std::ssize(mask), 1}, mask))});
    }
    return net_.Apply(kGather, name, {net_.Transpose(name, by_offset, {1, 0}), index},
                      {{"axis", int64_t{1}}});
  }

  NodeId Attention(const std::string& name, NodeId x, NodeId context, NodeId bias) {
    const auto heads = [&](const std::string& layer, NodeId from, float gain, const Ints& axes) {
      const NodeId flat = net_.Linear(layer, from, {config_.heads * kHeadWidth, false, gain});
      return net_.Transpose(layer, net_.Reshape(layer, flat, {0, 0, config_.heads, kHeadWidth}),
                            axes);
    };
    // T5 does not scale its scores, so the queries' weights are small instead.
    NodeId scores = net_.Apply(
        kMatMul, name + ".scores",
        {heads(name + ".q", x, 0.25F, {0, 2, 1, 3}), heads(name + ".k", context, 1, {0, 2, 3, 1})});
    if (bias != kAbsent) scores = net_.Apply(kAdd, name + ".scores", {scores, bias});
    const NodeId mixed = net_.Apply(
        kMatMul, name,
        {net_.Apply(kSoftmax, name, {scores}), heads(name + ".v", context, 1, {0, 2, 1, 3})});
    const NodeId merged = net_.Reshape(name, net_.Transpose(name, mixed, {0, 2, 1, 3}), {0, 0, -1});
    return net_.Linear(name + ".o", merged, {config_.width, false});
  }

  NodeId FeedForward(const std::string& name, NodeId x) {
    x = net_.Apply(kRelu, name + ".act",
                   {net_.Linear(name + ".wi", x, {config_.feed_forward, false})});
    return net_.Linear(name + ".wo", x, {config_.width, false});
  }

  NodeId Norm(const std::string& name, NodeId x) {
    const NodeId scale = net_.Parameter({name + ".weight", {config_.width}, {1, 0.1F}});
    return net_.Apply(kRMSNormalization, name, {x, scale}, {{"epsilon", 1e-6F}});
  }

  Net& net_;
  Config config_;
};

Model T5Model(std::string name, std::vector<std::string> aliases, std::string suite, int64_t batch,
              int64_t tokens, Config config) {
  const Dim samples = Dim::Symbol(kBatch);
  return {.name = std::move(name),
          .aliases = std::move(aliases),
          .suite = std::move(suite),
          .batch = batch,
          .extents = {{kSeq, tokens, 7, 1, true}, {"decoder_seq", tokens, 5, 1, true}},
          .inputs = {{"input_ids", {samples, Dim::Symbol(kSeq)}, kVocabulary},
                     {"decoder_input_ids",
                      {samples, Dim::Symbol("decoder_seq")},
                      kVocabulary,
                      "input_ids"}},
          .define = [config](Net& net) { T5(net, config).Define(); }};
}

}  // namespace

std::vector<Model> T5Models() {
  return {
      T5Model("T5Small", {"T5ForConditionalGeneration"}, "huggingface", 4, 1024, {512, 2048, 8, 6}),
      T5Model("hf_T5_base", {}, "torchbench", 1, 2048, {768, 3072, 12, 12}),
      T5Model("hf_T5_large", {}, "torchbench", 1, 512, {1024, 4096, 16, 24})};
}

}  // namespace nightbench::models
