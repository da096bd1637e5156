#pragma once

#include "engine/graph/graph.h"

// Each pass rewrites a graph into one with the same results, and returns how often it fired.
// They match patterns of operators, never a model's name or sizes.
namespace nightbench::engine {

// Reads each size from the input that has it, so that a tensor is not used for its shape alone.
int ReadSizesFromInputs(Graph& graph);

// Replaces tests of positions that always hold, and gathers that take every row in order.
int SimplifyMasks(Graph& graph);

// Drops operators that change nothing, and broadcasts as late as possible.
int RemoveNoOps(Graph& graph);

// SiLU, hard swish, hard sigmoid and both kinds of GELU, spelt out in any way, become one node.
int RecognizeActivations(Graph& graph);

// The same for layer norm and RMS norm, with their scale and bias, and for group norm.
int RecognizeNorms(Graph& graph);

// A mean over height and width, as in squeeze-excite, becomes a global pool.
int RecognizeGlobalPools(Graph& graph);

// Computes the nodes whose inputs are all constants.
int FoldConstants(Graph& graph);

// Computes a function of (key position - query position) once for each distance, not each pair.
int CompactRelativePositions(Graph& graph);

// Moves a batch norm into the weights and bias of the convolution before it.
int FoldBatchNorm(Graph& graph);

// Makes a constant vector that is added to a matmul its bias.
int FuseBias(Graph& graph);

// Makes a tensor that is added to a product its residual.
int FuseResidual(Graph& graph);

// The same for a shortcut that has fewer channels: concat(y[:n] + x, y[n:]).
int FusePartialResidual(Graph& graph);

// Applies an activation in the product before it.
int FuseActivation(Graph& graph);

// Applies a clamp where a pointwise or depthwise convolution reads.
int FuseInputClamp(Graph& graph);

// Applies a squeeze-excite gate where a pointwise convolution reads.
int FuseInputScale(Graph& graph);

// Applies a batch norm where a pointwise convolution reads.
int FuseInputNorm(Graph& graph);

// softmax(q * k + bias) * v becomes one node, with no score matrix.
int FuseAttention(Graph& graph);

// A pointwise convolution and the depthwise one after it become one node.
int FuseExpandDepthwise(Graph& graph);

// Joins groups of a convolution that are narrower than a vector, with zeros between their weights.
int MergeThinGroups(Graph& graph);

// Names each product's microkernel, and the side of its Winograd tiles, for these sizes.
int ChooseKernels(Graph& graph, const Sizes& sizes, Precision precision);

// Marks the values that can be kept as bf16 between operators, under AMP.
int StoreAsBf16(Graph& graph);

// Two images that are joined and then shuffled in two groups are interleaved in one step.
int FuseChannelShuffle(Graph& graph);

// argmax(concat(x, -x)), which is how rotations hash, reads x alone.
int FuseMirroredArgMax(Graph& graph);

// Puts constant weights in the format of our kernels. It comes last: packed weights are opaque.
int PackWeights(Graph& graph, Precision precision);

// The order in which a compile runs them. ChooseKernels, StoreAsBf16 and PackWeights follow.
struct ListedPass {
  int (*run)(Graph&);
  bool needs_own_kernels = false;
};

// These come before the batch is judged: an exported mask seems to mix samples until it is
// simplified.
inline constexpr ListedPass kSimplifications[] = {
    {ReadSizesFromInputs}, {SimplifyMasks},        {ReadSizesFromInputs}, {RemoveNoOps},
    {ReadSizesFromInputs}, {RecognizeActivations}, {RecognizeNorms},      {RecognizeGlobalPools}};

// Relative positions come first: with static sizes, folding would spell out every pair.
inline constexpr ListedPass kFolds[] = {
    {CompactRelativePositions}, {FoldConstants}, {FoldBatchNorm}};

inline constexpr ListedPass kFusions[] = {
    {FuseAttention, true},
    {FuseBias},
    {FuseResidual},
    {FusePartialResidual, true},
    {FuseActivation},
    {FuseInputClamp, true},
    {FuseInputScale, true},
    {FuseInputNorm, true},
    {FuseExpandDepthwise, true},
    {MergeThinGroups, true},
    {FuseChannelShuffle},
    {FuseMirroredArgMax},
};

}  // namespace nightbench::engine
