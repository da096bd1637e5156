#pragma once

#include "engine/graph/op.h"

// Every operator. Each has the name, inputs, attributes and meaning that ONNX gives it at its
// newest opset, unless it is marked as internal. Tensors are float32 or int64.
namespace nightbench::engine {

// Elementwise.
extern const Op kAdd, kSub, kMul, kDiv;
extern const Op kClip, kRelu, kSigmoid, kSwish;

// Products. Conv takes images of two dimensions.
extern const Op kConv, kMatMul;

// Normalisation and reduction. BatchNormalization uses its stored statistics.
extern const Op kBatchNormalization, kRMSNormalization, kSoftmax, kGlobalAveragePool;

// Images of two dimensions. MaxPool gives no indices.
extern const Op kAveragePool, kMaxPool;
// Internal: PyTorch's adaptive_avg_pool2d, to the height and width in `output_size`.
extern const Op kAdaptiveAveragePool;

// Views, which move no data.
extern const Op kReshape, kSlice, kTranspose, kUnsqueeze;

// Data movement and indexing.
extern const Op kConcat, kGather, kRange, kShape;

// Internal: softmax(scale * queries * keys + bias) * values. The keys come transposed.
extern const Op kAttention;
// Internal: a pointwise convolution that feeds a depthwise one, tile by tile.
extern const Op kExpandDepthwise;
// Internal: unfolds axes (1, queries + keys - 1), the first of which is `axis`, into
// (queries, keys), so that element (q, k) is element k - q + queries - 1. Input 1 is `queries`.
extern const Op kDiagonals;

// Inputs of Conv, MatMul and ExpandDepthwise. Passes fill the slots that ONNX does not have, and
// set the attributes below, to give
//   activation(product(input_activation(source * input_scale), weights) + bias + residual).
enum ProductSlot : size_t {
  kSource,
  kWeights,
  kBias,
  kResidual,    // May have fewer channels than the output: it is added to the first ones.
  kInputScale,  // One factor for each channel of each sample.
  kExpandWeights,
  kExpandBias,
};

inline constexpr const char* kActivation = "activation";
inline constexpr const char* kInputActivation = "input_activation";  // Only a clamp.
inline constexpr const char* kExpandActivation = "expand_activation";

}  // namespace nightbench::engine
