#pragma once

#include "engine/plan/planner.h"
#include "kernels/image/window.h"

// Steps for kernels that work on the contiguous channels of each pixel.
namespace nightbench::engine {

// The view itself if its channels are contiguous, and otherwise a channels-last copy.
View WithContiguousChannels(Planner& planner, const View& images);

// The node's result, laid out as this backend's convolutions like to read it.
View AllocateImages(Planner& planner);

// One sample of [batch, channels, height, width].
kernels::OutputImage AnyImageAt(const Frame& frame, const View& images, int64_t sample);
kernels::Image<float> ImageAt(const Frame& frame, const View& images, int64_t sample);

// Writes the channels of each pixel of one output row.
using ImageRowKernel =
    std::function<void(const Frame&, int64_t sample, int64_t row, kernels::OutputRows pixels)>;

// Allocates the node's result, and shares its rows out among the threads.
View MapImageRows(Planner& planner, std::vector<View> reads, std::string_view name,
                  ImageRowKernel kernel, int64_t scratch_bytes = 0);

}  // namespace nightbench::engine
