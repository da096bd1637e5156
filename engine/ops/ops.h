#pragma once

#include <cstdint>

#include "engine/graph/op.h"

// Every operator. Each has the name, inputs, attributes and meaning that ONNX gives it at its
// newest opset, unless it is marked as internal. Tensors are float32 or int64; a boolean is an
// int64 that is 0 or 1.
namespace nightbench::engine {

// Elementwise.
extern const Op kAdd, kSub, kMul, kDiv, kMod, kPow;
extern const Op kMin, kMax;  // Of two inputs.
extern const Op kClip, kRelu, kSigmoid, kSwish, kTanh, kLeakyRelu, kHardSigmoid, kHardSwish, kGelu;
extern const Op kErf, kExp, kSqrt;
extern const Op kFastLog;  // Within 4 ulp.
extern const Op kAbs, kNeg, kSign, kReciprocal, kLog, kSin, kCos, kFloor, kCeil, kRound, kSoftplus;

// Comparison, logic and conversion.
extern const Op kEqual, kLess, kLessOrEqual, kGreater, kGreaterOrEqual, kIsNaN;
extern const Op kAnd, kOr, kXor, kNot, kWhere, kCast;

// The values of Cast's attribute `to`.
enum CastTarget : int64_t { kToFloat = 1, kToInt32 = 6, kToInt64 = 7, kToBool = 9 };

// Set where a result is then cut to 32 bits. The reference cuts it at once: no double holds it
// whole.
inline constexpr const char* kWrapsAt32Bits = "wraps_at_32_bits";

// Products. Conv takes images of two dimensions.
extern const Op kConv, kMatMul;

// Normalisation and reduction. BatchNormalization uses its stored statistics.
extern const Op kBatchNormalization, kRMSNormalization, kSoftmax, kGlobalAveragePool;
extern const Op kLayerNormalization;  // Like RMSNormalization, over the last axis only.
extern const Op kReduceSum, kReduceMean, kReduceMax, kReduceMin, kReduceProd;
extern const Op kCumSum;  // Its axis is an attribute.

// Images of two dimensions. MaxPool gives no indices.
extern const Op kAveragePool, kMaxPool, kConvTranspose, kGridSample, kResize;
// Resize takes `sizes`, or these attributes in place of its `scales`, which types cannot hold.
inline constexpr const char* kHeightScale = "height_scale";
inline constexpr const char* kWidthScale = "width_scale";
// Internal: the channels of two images in turn.
extern const Op kInterleave;
// Internal: PyTorch's adaptive_avg_pool2d, to the height and width in `output_size`.
extern const Op kAdaptiveAveragePool;

// Over groups of channels, with any number of axes after them.
extern const Op kGroupNormalization, kInstanceNormalization;

// Ranking. TopKIndices is the second output of TopK.
extern const Op kArgMax, kArgMin, kTopK, kTopKIndices;
// Attributes of ArgMax. A pass sets the first: the input's negation follows it along the axis.
// A model sets the second where it goes on from the result: see engine/verify/choices.h.
inline constexpr const char* kMirrored = "mirrored";
inline constexpr const char* kIsChoice = "is_choice";

extern const Op kGatherElements, kPad;
// Internal: a view that turns `axis` into (windows, `size`), with windows `step` apart.
extern const Op kUnfold;

// Views, which move no data.
extern const Op kExpand, kFlatten, kReshape, kSlice, kSqueeze, kTranspose, kUnsqueeze;

// Data movement and indexing.
extern const Op kConcat, kGather, kGatherND, kRange, kScatterND, kShape;

// Internal: softmax(scale * queries * keys + bias) * values. The keys come transposed.
extern const Op kAttention;
// Its attribute for giving zeros, not NaN, to a query whose softmax is undefined.
inline constexpr const char* kZeroesNanRows = "zeroes_nan_rows";
// Internal: a pointwise convolution that feeds a depthwise one, tile by tile.
extern const Op kExpandDepthwise;
// Internal: unfolds axes (1, queries + keys - 1), the first of which is `axis`, into
// (queries, keys), so that element (q, k) is element k - q + queries - 1. Input 1 is `queries`.
extern const Op kDiagonals;

// Inputs of Conv, MatMul and ExpandDepthwise. Passes fill the slots that ONNX does not have, and
// set the attributes below, to give
//   activation(product(input_activation(source * input_scale + input_shift), weights) + bias +
//   residual).
enum ProductSlot : size_t {
  kSource,
  kWeights,
  kBias,
  kResidual,    // May have fewer channels than the output: it is added to the first ones.
  kInputScale,  // One for each channel, of each sample or of all.
  kInputShift,  // One for each channel.
  kExpandWeights,
  kExpandBias,
};

inline constexpr const char* kActivation = "activation";
inline constexpr const char* kInputActivation = "input_activation";  // Only a clamp.
inline constexpr const char* kExpandActivation = "expand_activation";
// The side of a Conv's Winograd tiles.
inline constexpr const char* kWinogradSide = "winograd_side";
// Whether a Conv reads its patches in place.
inline constexpr const char* kIsDirect = "is_direct";
// The name of the microkernel for the weights of a product, or of an expansion.
inline constexpr const char* kMicrokernel = "microkernel";
// How many of the model's groups each of a Conv's groups holds, with zeros between them.
inline constexpr const char* kMergedGroups = "merged_groups";

}  // namespace nightbench::engine
