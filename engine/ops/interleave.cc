#include "engine/graph/inference.h"
#include "engine/ops/lowering/image.h"
#include "engine/ops/ops.h"
#include "kernels/image/blend.h"

namespace nightbench::engine {
namespace {

// The pass that makes the node has checked that the two images have one shape.
Type InferInterleave(Inference& inference) {
  Dims shape = inference.Floats(0);
  shape[1] = shape[1] * 2;
  return {DType::kFloat32, shape};
}

View PlanInterleave(Planner& planner) {
  const View even = WithContiguousChannels(planner, planner.Input(0));
  const View odd = WithContiguousChannels(planner, planner.Input(1));
  const auto run = [=](const Frame& frame, int64_t sample, int64_t row, kernels::OutputRows out) {
    const auto pixels_of = [&](const View& images) {
      const kernels::Image<float> image = ImageAt(frame, images, sample);
      return kernels::Rows<const float>{image.At(row, 0), image.pixel_stride};
    };
    kernels::Interleave(pixels_of(even), pixels_of(odd), AsFloats(out), even.shape()[3],
                        even.shape()[1]);
  };
  return MapImageRows(planner, {even, odd}, "interleave", run);
}

}  // namespace

const Op kInterleave{"Interleave", InferInterleave, PlanInterleave};

}  // namespace nightbench::engine
