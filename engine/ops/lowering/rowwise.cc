#include "engine/ops/lowering/rowwise.h"

#include <fmt/format.h>

#include "engine/plan/loop_nest.h"
#include "kernels/base/cpu.h"

namespace nightbench::engine {

std::string HighwayImplementation(std::string_view kernel) {
  return fmt::format("highway:{}:{}", kernels::TargetName(), kernel);
}

View MapElements(Planner& planner, const View& input, DType result, std::string_view name,
                 ElementKernel kernel) {
  const Order order = input.layout.order();
  View output = planner.Allocate(result, Layout::Dense(input.shape(), order));
  const View source =
      LoopNest({output, input}).HasContiguousRows(1) ? input : planner.Dense(input, order);
  planner.Emit({HighwayImplementation(name),
                {source},
                output,
                [nest = LoopNest({output, source}), kernel = std::move(kernel)](const Frame& frame,
                                                                                Part part) {
                  nest.Run(frame, part, [&](const LoopNest::Tile& tile) {
                    kernel(tile.AnyRows(1), tile.AnyRows(0), tile.rows, tile.columns);
                  });
                }});
  return output;
}

View MapRows(Planner& planner, const View& input, const Order& order, std::vector<View> others,
             std::string_view name, RowKernel kernel) {
  const View in = planner.Matrix(input, order);
  View output = planner.AllocateResult(order, 1);
  const View out = planner.Matrix(output, order);
  others.push_back(in);
  planner.Emit({HighwayImplementation(name), std::move(others), output,
                [in, out, kernel = std::move(kernel)](const Frame& frame, Part part) {
                  const Range rows = part.Of(in.shape()[0]);
                  kernel(frame, frame.AnyRows(in).From(rows.begin),
                         frame.AnyRows(out).From(rows.begin), rows.size(), in.shape()[1]);
                }});
  return output;
}

}  // namespace nightbench::engine
