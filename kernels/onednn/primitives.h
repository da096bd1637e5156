#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/base/types.h"
#include "kernels/image/window.h"

// oneDNN behind plain declarations. A primitive is made for one shape and for the thread count
// that OpenMP offers at that moment; after that, any number of threads may run it at once.
namespace nightbench::kernels::onednn {

std::string Version();
std::string IsaName();

// Throws std::runtime_error if the library that has loaded is too old, or would not run on this
// many of OpenMP's threads.
void RequireUsable(int threads);

// Whether oneDNN computes in bf16 with this CPU's own instructions.
bool HasNativeBf16();
bool HasAmx();

struct Operand {
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  Element element = Element::kFloat32;
};

class Primitive {
 public:
  struct State;
  explicit Primitive(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  // oneDNN's name for the code that it chose, such as "brgconv:avx2".
  const std::string& implementation() const;
  int64_t scratch_bytes() const;

  // `inputs` are in the order that the function which made the primitive lists.
  void Run(std::span<const void* const> inputs, void* output, std::byte* scratch) const;
  // For a primitive that was made for one thread.
  void RunOnThisThread(std::span<const void* const> inputs, void* output, std::byte* scratch) const;

 private:
  std::shared_ptr<const State> state_;
};

// What a convolution or matmul does to its result: adds the bias, adds the residual, activates.
struct Epilogue {
  bool bias = false;      // One f32 for each output channel or column.
  bool residual = false;  // Laid out as the output is.
  Activation activation;
};

// A primitive that reads its weights in a layout of its own choice.
struct WeightedPrimitive {
  Primitive compute;  // Inputs: source, packed weights, then the bias and residual if present.
  Primitive pack;     // Input: the f32 weights.
  int64_t packed_bytes = 0;
  std::string layout;  // Equal layouts can share packed weights.
};

// Weights are [output channels, channels of a group, height, width].
WeightedPrimitive Convolution(const Operand& source, const Operand& weights, const Operand& output,
                              const Window& window, int64_t groups, const Epilogue& epilogue);

// Weights are [input channels, filters of a group, height, width]. The window is that of the
// convolution from the output back to the source.
WeightedPrimitive Deconvolution(const Operand& source, const Operand& weights,
                                const Operand& output, const Window& window, int64_t groups,
                                const Epilogue& epilogue);

// [rows, depth] by [depth, columns].
WeightedPrimitive Linear(const Operand& source, const Operand& weights, const Operand& output,
                         const Epilogue& epilogue);

// Inputs: a, b. Equal ranks; leading dimensions of 1 broadcast.
Primitive MatMul(const Operand& a, const Operand& b, const Operand& output);

inline constexpr int64_t kPanelMatMulColumns = 64;
inline constexpr int64_t kPanelMatMulDepthMultiple = 32;

// Inputs: rows of bf16, and one panel as PackMatrix writes it. The output is dense. For one thread.
Primitive PanelMatMul(int64_t rows, int64_t depth, int64_t row_stride);

// Input: source. Converts the layout and the type.
Primitive Reorder(const Operand& source, const Operand& output);

}  // namespace nightbench::kernels::onednn
