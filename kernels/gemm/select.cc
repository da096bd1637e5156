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
constexpr double kTransformCycles = 2.5;
constexpr double kTileCycles = 8;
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
  const double step =
      vectors / 2 * 2 * (rows > 4 ? kernel.cost.step : unpaired) + vectors % 2 * unpaired * 1.1;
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

}  // namespace

ScopedMicrokernel::ScopedMicrokernel(const Microkernel* forced) { forced_kernel = forced; }
ScopedMicrokernel::~ScopedMicrokernel() { forced_kernel = nullptr; }

Selection SelectMicrokernel(Precision precision, const ProductShape& shape) {
  // A row that is labelled native has no emulated product.
  const bool must_be_native = HasNativeMicrokernel(precision);
  Selection best{nullptr, 0};
  for (const Microkernel& kernel : Microkernels()) {
    if (kernel.precision != precision || (kernel.pairing.pairs() && !shape.has_constant_weights))
      continue;
    const double cycles = EstimateCycles(kernel, shape);
    if (&kernel == forced_kernel) return {&kernel, cycles};
    if (!kernel.runs || !kernel.suits || (must_be_native && !kernel.is_native)) continue;
    if (best.microkernel == nullptr || cycles < best.cycles) best = {&kernel, cycles};
  }
  return best;
}

ConvolutionChoice SelectConvolution(Precision precision, const ConvolutionShape& shape) {
  const int64_t pixels = shape.samples * shape.height * shape.width;
  const Selection direct = SelectMicrokernel(
      precision, {pixels, shape.filters, shape.taps * shape.channels, true, true});
  ConvolutionChoice best{direct.microkernel};
  double least = direct.cycles;
  for (int64_t side = 2; side <= shape.largest_winograd_side; side += 2) {
    const int64_t tiles = shape.samples * CeilDiv(shape.height, side) * CeilDiv(shape.width, side);
    // With its transforms rounded to bf16, a tile of 4 has five times the direct product's error.
    // Where bf16 is emulated anyway, it is multiplied in float32.
    const Precision multiplied = side == 4 ? Precision::kFp32 : precision;
    if (multiplied != precision && HasNativeMicrokernel(precision)) break;
    const Selection point =
        SelectMicrokernel(multiplied, {tiles, shape.filters, shape.channels, true});
    const int64_t lanes = point.microkernel->lanes;
    const int64_t vectors = CeilDiv(shape.channels, lanes) + CeilDiv(shape.filters, lanes);
    const double cycles =
        WinogradPoints(side) * (point.cycles + tiles * (vectors * kTransformCycles + kTileCycles));
    if (cycles < least)
      std::tie(best, least) = std::pair(ConvolutionChoice{point.microkernel, side}, cycles);
  }
  return best;
}

bool HasNativeMicrokernel(Precision precision) {
  return std::ranges::any_of(Microkernels(), [&](const Microkernel& kernel) {
    return kernel.precision == precision && kernel.runs && kernel.is_native;
  });
}

}  // namespace nightbench::kernels
