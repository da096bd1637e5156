#include <numeric>

#include "engine/graph/inference.h"
#include "engine/ops/lowering/rowwise.h"
#include "engine/ops/ops.h"
#include "engine/reference/reference.h"
#include "kernels/rows/reduce.h"

namespace nightbench::engine {
namespace {

Type InferGlobalPool(Inference& inference) {
  Dims shape = inference.Floats(0);
  inference.Require(shape.size() >= 3 && Product(shape) != 0, "the input is not an image");
  std::fill(shape.begin() + 2, shape.end(), 1);
  return {DType::kFloat32, shape};
}

View PlanGlobalAveragePool(Planner& planner) {
  const View image = planner.Input(0);
  const Order order = ChannelsLast(image.layout.rank());
  const Layout layout = Layout::Dense(planner.shape(), order);
  const View pixels = planner.Matrix(image, order);
  View output = planner.Allocate(DType::kFloat32, layout);
  const int64_t channels = image.shape()[1];
  const int64_t area = pixels.shape()[0] / image.shape()[0];
  const Grid grid({image.shape()[0], 1}, {channels, 16}, planner.options().threads);
  planner.Emit(
      {HighwayImplementation("mean"), {pixels}, output, [=](const Frame& frame, Part part) {
         const Range samples = grid.RowsOf(part);
         const Range own = grid.ColumnsOf(part);
         for (int64_t sample = samples.begin; sample < samples.end; ++sample) {
           kernels::MeanOfColumns(frame.AnyRows(pixels).From(sample * area, own.begin), area,
                                  own.size(), frame.Data(output) + sample * channels + own.begin);
         }
       }});
  return output;
}

Array InterpretGlobalAveragePool(const Reference& reference) {
  const Array& image = reference.Input(0);
  const int64_t area = Elements({image.shape.begin() + 2, image.shape.end()});
  return reference.Tabulate([&](const Index& at) {
    const auto plane = image.values.begin() + (at[0] * image.shape[1] + at[1]) * area;
    return std::accumulate(plane, plane + area, 0.0) / area;
  });
}

}  // namespace

const Op kGlobalAveragePool{.name = "GlobalAveragePool",
                            .infer = InferGlobalPool,
                            .plan = PlanGlobalAveragePool,
                            .reference = InterpretGlobalAveragePool,
                            .bf16 = {ForFirstInput<Bf16Input::kHarmless>}};

}  // namespace nightbench::engine
