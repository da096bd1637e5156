#include "kernels/gemm/select.h"

#include <algorithm>
#include <tuple>

#include "kernels/winograd/winograd.h"

namespace nightbench::kernels {
namespace {

// Cycles for each vector that is copied, or copied and scaled for pairing.
constexpr double kCopyCycles = 3;
constexpr double kScaleCycles = 7;
// For finding a row's magnitude and cross terms from their vectors.
constexpr double kRowTermsCycles = 20;
// For one vector at one of Winograd's points, into or out of a product; and for the point itself.
constexpr double kTransformCycles = 4;
constexpr double kTileCycles = 8;
// For starting the copy of a run of pixels.
constexpr double kRunCycles = 2;
// Two units whose latency is up to six cycles.
constexpr double kLeastSums = 12;
// What one core reads from memory in a cycle.
constexpr double kMemoryBytes = 9;

double EstimateCycles(const Microkernel& kernel, const ProductShape& shape) {
  const bool pairs = kernel.pairing.pairs();
  const bool widens = kernel.weights != kernel.operands;
  const auto rows = static_cast<double>(shape.rows);
  const auto depth = static_cast<double>(RoundUp(shape.depth, kernel.depth_multiple));
  const int64_t vectors = CeilDiv(shape.columns, kernel.lanes);
  const int64_t panels = CeilDiv(shape.columns, kernel.panel_columns);

  // A tile of one vector is bound by its loads, and one of few rows waits for its own sums. Pairing
  // helps with neither.
  const double unpaired = pairs ? 0.5 : kernel.cost.step;
  const int64_t lone = vectors % 2;
  const double step =
      (vectors - lone) * (rows > 4 ? kernel.cost.step : unpaired) + lone * unpaired * 1.1;
  const double multiplying = std::max(rows, 4.0) * depth * step +
                             rows * vectors * kernel.cost.tile + panels * kernel.cost.call;
  const double copying = pairs ? kScaleCycles : widens || shape.copies_left ? kCopyCycles : 0;
  const double preparing = rows * (depth / kernel.lanes * copying + pairs * kRowTermsCycles) +
                           widens * depth * vectors * kCopyCycles / 2;
  const double fetching = shape.has_constant_weights * depth * panels * kernel.panel_columns *
                          BytesOf(kernel.weights) / kMemoryBytes;
  // Fetching mostly goes on beside the multiplying.
  return preparing + std::max(multiplying, fetching) + 0.2 * std::min(multiplying, fetching);
}

const Microkernel* forced_kernel = nullptr;
int64_t forced_side = 0;

}  // namespace

ScopedMicrokernel::ScopedMicrokernel(const Microkernel* forced, int64_t winograd_side) {
  forced_kernel = forced;
  forced_side = winograd_side;
}

ScopedMicrokernel::~ScopedMicrokernel() {
  forced_kernel = nullptr;
  forced_side = 0;
}

Selection SelectMicrokernel(Precision precision, const ProductShape& shape) {
  // A row that is labelled native has no emulated product.
  const bool must_be_native = HasNativeMicrokernel(precision);
  Selection best{nullptr, 0};
  for (const Microkernel& kernel : Microkernels()) {
    if (kernel.precision != precision || (kernel.pairing.pairs() && !shape.may_pair)) continue;
    const double cycles = EstimateCycles(kernel, shape);
    if (&kernel == forced_kernel) return {&kernel, cycles};
    if (!kernel.runs || !kernel.suits || (must_be_native && !kernel.is_native)) continue;
    if (best.microkernel == nullptr || cycles < best.cycles) best = {&kernel, cycles};
  }
  return best;
}

ConvolutionChoice SelectConvolution(Precision precision, const ConvolutionShape& shape) {
  const auto& [y, x] = shape.window;
  const int64_t pixels = shape.samples * y.out * x.out;
  const int64_t depth = shape.window.taps() * shape.channels;
  const int64_t live_depth = shape.window.LiveTaps().size() * shape.channels;
  const Selection gathered = SelectMicrokernel(
      precision, {pixels, shape.filters, live_depth, true, true, live_depth == depth});
  ConvolutionChoice best{gathered.microkernel};
  // Each tap is a copy, however few its channels.
  const int64_t copies =
      shape.channels < gathered.microkernel->lanes / 2 ? y.kernel : shape.window.taps();
  double least = gathered.cycles + pixels * copies * kRunCycles;
  const auto consider = [&](ConvolutionChoice choice, double cycles) {
    if (cycles < least) std::tie(best, least) = std::pair(choice, cycles);
  };

  const Selection plain =
      SelectMicrokernel(precision, {pixels, shape.filters, depth, true, false, false});
  if (const Microkernel& kernel = *plain.microkernel;
      shape.window.taps() > 1 && x.dilation == 1 &&
      kernel.TakesPatchesInPlace(depth, shape.channels)) {
    // A tile ends with its line, and then has too few sums to hide their latency.
    const int64_t sums = x.out * std::min<int64_t>(2, CeilDiv(shape.filters, kernel.lanes));
    const double padding = y.stride * x.stride * kCopyCycles * shape.channels / kernel.lanes;
    consider({&kernel, 0, true},
             plain.cycles * std::max(1.0, kLeastSums / sums) + pixels * padding);
  }

  for (int64_t side = 2; side <= shape.largest_winograd_side; side += 2) {
    const int64_t tiles = shape.samples * CeilDiv(y.out, side) * CeilDiv(x.out, side);
    // With its transforms rounded to bf16, a tile of 4 has five times the direct product's error.
    // Where bf16 is emulated anyway, it is multiplied in float32.
    const Precision multiplied = side == 4 ? Precision::kFp32 : precision;
    if (multiplied != precision && HasNativeMicrokernel(precision)) break;
    const Selection point =
        SelectMicrokernel(multiplied, {tiles, shape.filters, shape.channels, true});
    if (side == forced_side) return {point.microkernel, side};
    const int64_t lanes = point.microkernel->lanes;
    const int64_t vectors = CeilDiv(shape.channels, lanes) + CeilDiv(shape.filters, lanes);
    consider(
        {point.microkernel, side},
        WinogradPoints(side) * (point.cycles + tiles * (vectors * kTransformCycles + kTileCycles)));
  }
  return best;
}

bool HasNativeMicrokernel(Precision precision) {
  return std::ranges::any_of(Microkernels(), [&](const Microkernel& kernel) {
    return kernel.precision == precision && kernel.runs && kernel.is_native;
  });
}

}  // namespace nightbench::kernels
