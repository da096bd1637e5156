#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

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
  std::optional<Packing> (*packing)(const Node&, size_t slot, const Layout&, bool bf16) = nullptr;
  // Each output element depends only on the input elements that broadcast to it.
  bool pointwise = false;
  // The output is the inputs side by side along `axis`, so they can be computed in place.
  bool joins = false;
};

extern const Op kInput;
extern const Op kConstant;
extern const Op kIdentity;

}  // namespace nightbench::engine
