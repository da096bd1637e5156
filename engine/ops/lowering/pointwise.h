#pragma once

#include "engine/graph/inference.h"
#include "engine/plan/loop_nest.h"
#include "engine/plan/planner.h"

// What the operators share whose inputs broadcast against each other, element by element.
namespace nightbench::engine {

// The type of the inputs from `first_slot` on, which must all have the same.
DType SharedType(const Inference& inference, size_t first_slot = 0);

// Where the result is an integer and all inputs follow from shapes, `on_sizes` gives each of its
// elements from theirs.
Type InferPointwise(Inference& inference, DType dtype,
                    const std::function<Dim(const Dims&)>& on_sizes = nullptr);

// The result lies in memory as its first operand of full size does.
Layout PointwiseLayout(const Shape& shape, const std::vector<View>& operands);

// Operand 0 of a tile is the result, and the others follow.
View PlanPointwise(Planner& planner, std::vector<View> operands, std::string implementation,
                   std::function<void(const LoopNest::Tile&)> compute);

// A plain loop over the node's inputs, whose elements have the types `In`.
template <class Out, class... In, class Function>
View PlanScalars(Planner& planner, Function function) {
  return [&]<size_t... kSlot>(std::index_sequence<kSlot...>) {
    const auto compute = [function](const LoopNest::Tile& tile) {
      const kernels::Rows<Out> out = tile.Rows<Out>(0);
      const std::tuple in{tile.Operand<const In>(kSlot + 1)...};
      for (int64_t row = 0; row < tile.rows; ++row) {
        for (int64_t column = 0, columns = tile.columns; column < columns; ++column) {
          out[row][column] = static_cast<Out>(function(std::get<kSlot>(in)(row, column)...));
        }
      }
    };
    return PlanPointwise(planner, {planner.Input(kSlot)...}, "scalar", compute);
  }(std::index_sequence_for<In...>());
}

}  // namespace nightbench::engine
