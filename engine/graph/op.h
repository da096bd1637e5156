#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "kernels/base/elements.h"

namespace nightbench::engine {

struct Array;
struct Layout;
struct Node;
struct Packing;
struct Type;
struct View;
class Inference;
class Planner;
class Reference;

using kernels::Precision;

// Whether an input may be stored as bf16 under AMP.
enum class Bf16Input {
  kNever,
  kHarmless,  // The operator would round it anyway, or adds no error worth counting.
  kPassedOn,  // Its values become the result's, so that decides.
};

struct Bf16Support {
  Bf16Input (*input)(const Node&, size_t slot) = nullptr;
  // Whether it writes bf16 when its node has kStoresBf16. If not, it may keep its input's type.
  bool writes = false;
};

template <Bf16Input kUse>
constexpr Bf16Input ForFirstInput(const Node&, size_t slot) {
  return slot == 0 ? kUse : Bf16Input::kNever;
}

// For an operator that only moves the elements of its first input.
inline constexpr Bf16Support kMovesBf16{ForFirstInput<Bf16Input::kPassedOn>};
inline constexpr Bf16Support kWritesBf16{.writes = true};

inline constexpr const char* kStoresBf16 = "stores_bf16";

// Everything that the engine knows about one operator.
struct Op {
  std::string_view name;
  // Validates a node and gives its type.
  Type (*infer)(Inference&) = nullptr;
  // Emits the steps that compute it, and says where the result lies.
  View (*plan)(Planner&) = nullptr;
  // Computes it plainly, in fp64. Operators that only passes make have none.
  Array (*reference)(const Reference&) = nullptr;
  // For operators that count towards a model's GFLOP.
  double (*flops)(const Inference&, const Type& output) = nullptr;
  // How our kernels want the weights in an input slot, if they want them packed.
  std::optional<Packing> (*packing)(const Node&, size_t slot, const Layout&, Precision) = nullptr;
  Bf16Support bf16{};
  // Each output element depends only on the input elements that broadcast to it.
  bool pointwise = false;
  // The output is the inputs side by side along `axis`, so they can be computed in place.
  bool joins = false;
};

extern const Op kInput;
extern const Op kConstant;
extern const Op kIdentity;

}  // namespace nightbench::engine
