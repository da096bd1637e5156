#include "engine/ops/lowering/image.h"

#include "engine/ops/lowering/rowwise.h"
#include "kernels/base/cpu.h"

namespace nightbench::engine {

View WithContiguousChannels(Planner& planner, const View& images) {
  return images.layout.strides[1] == 1 ? images
                                       : planner.Dense(images, ChannelsLast(images.layout.rank()));
}

View AllocateImages(Planner& planner) {
  // Each pixel starts on a vector, so that no access straddles two cache lines.
  return planner.AllocateResult(ChannelsLast(std::ssize(planner.shape())), kernels::VectorLanes());
}

kernels::OutputImage AnyImageAt(const Frame& frame, const View& images, int64_t sample) {
  const Ints& strides = images.layout.strides;
  return {frame.AnyData(images) + sample * strides[0], strides[2], strides[3]};
}

kernels::Image<float> ImageAt(const Frame& frame, const View& images, int64_t sample) {
  const kernels::OutputImage image = AnyImageAt(frame, images, sample);
  return {image.data.As<float>(), image.row_stride, image.pixel_stride};
}

View MapImageRows(Planner& planner, std::vector<View> reads, std::string_view name,
                  ImageRowKernel kernel, int64_t scratch_bytes) {
  View output = AllocateImages(planner);
  const auto run = [output, kernel = std::move(kernel)](const Frame& frame, Part part) {
    const int64_t height = output.shape()[2];
    const Range rows = part.Of(output.shape()[0] * height);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      kernel(frame, row / height, row % height,
             AnyImageAt(frame, output, row / height).Row(row % height));
    }
  };
  planner.Emit({HighwayImplementation(name), std::move(reads), output, run, scratch_bytes});
  return output;
}

}  // namespace nightbench::engine
