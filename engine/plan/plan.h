#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/graph/tensor.h"
#include "engine/plan/partition.h"

namespace nightbench::engine {

// A tensor in a plan: a layout over one of its buffers. The default is an absent input.
struct View {
  DType dtype = DType::kFloat32;
  int buffer = -1;
  Layout layout{};

  explicit operator bool() const { return buffer >= 0; }
  const Shape& shape() const { return layout.shape; }
  View With(Layout other) const { return {dtype, buffer, std::move(other)}; }
};

// What a running step sees: the buffers' addresses, and its own thread's scratch memory.
struct Frame {
  std::byte* const* buffers;
  std::byte* scratch;

  // Null for an absent view.
  template <class T = float>
  T* Data(const View& view) const {
    if (!view) return nullptr;
    return reinterpret_cast<T*>(buffers[view.buffer] +
                                view.layout.offset * ElementBytes(view.dtype));
  }

  // For floats that may be stored as bf16.
  kernels::OutputPointer AnyData(const View& view) const {
    return {Data<std::byte>(view), ElementOf(view.dtype)};
  }

  // For a view of two axes whose rows are contiguous.
  kernels::Rows<float> Rows(const View& view) const {
    return {Data(view), view ? view.layout.strides[0] : 0};
  }
  kernels::OutputRows AnyRows(const View& view) const { return {AnyData(view), Rows(view).stride}; }
};

// One kernel call. Every thread runs its part, and all finish before the next step starts.
struct Step {
  std::string implementation;
  std::vector<View> reads;
  View writes;
  std::function<void(const Frame&, Part)> run;
  int64_t scratch_bytes = 0;
  // It starts threads itself, as oneDNN does, so it is run once and outside our parallel region.
  bool starts_threads = false;
};

// The steps that one node became.
struct PlannedNode {
  std::string name;
  std::string op;
  Shape shape;
  double flops = 0;
  Range steps;
};

struct Buffer {
  enum class Kind { kTemporary, kConstant, kInput, kOutput };

  Kind kind = Kind::kTemporary;
  int64_t bytes = 0;
  Storage storage{};   // Of a constant.
  int64_t index = 0;   // Among the graph's inputs or outputs.
  Range lifetime{};    // Of a temporary, in steps.
  int64_t offset = 0;  // Of a temporary, in the arena.
};

// A graph at one concrete size, for one number of threads.
struct Plan {
  int threads = 1;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<PlannedNode> nodes;
  // Without an arena, each temporary is allocated for its first step and freed after its last.
  bool uses_arena = true;
  int64_t arena_bytes = 0;
  int64_t scratch_bytes = 0;  // For each thread.

  int64_t workspace_bytes() const { return arena_bytes + threads * scratch_bytes; }
};

}  // namespace nightbench::engine
