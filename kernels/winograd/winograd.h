#pragma once

#include "kernels/gemm/epilogue.h"
#include "kernels/image/window.h"

// Winograd's algorithm for 3x3 kernels at stride 1. A square tile of outputs, 2 or 4 on a side,
// takes one multiply at each of (side + 2)^2 points in place of 9 for each output. Between these
// transforms, each point is one matrix product of tiles by channels.
namespace nightbench::kernels {

constexpr int64_t WinogradPoints(int64_t side) { return (side + 2) * (side + 2); }

// From a row of `count` values for each of the 9 taps, to one for each point.
void WinogradWeights(int64_t side, Rows<const float> taps, Rows<float> points, int64_t count);

// A tile's place in the output.
struct WinogradTile {
  int64_t side;
  int64_t y;
  int64_t x;
};

struct WinogradInput {
  InputImage image;
  int64_t channels;
  const std::byte* zeros;  // As many as there are channels.
};

// Writes a row of channels, in whole vectors, for each point.
void WinogradForward(const Window& window, WinogradTile tile, const WinogradInput& input,
                     OutputRows points);

struct WinogradOutput {
  OutputRows pixels;  // Of one whole image, as are the epilogue's.
  int64_t channels;
  Epilogue epilogue;  // Its addend, if any, covers every channel.
};

// Reads a row of channels for each point.
void WinogradBackward(const Window& window, WinogradTile tile, Rows<const float> points,
                      const WinogradOutput& output);

}  // namespace nightbench::kernels
