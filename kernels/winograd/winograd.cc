#include "kernels/winograd/winograd.h"

#include <algorithm>

#include "kernels/rows/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/winograd/winograd.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/cache_control.h>

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// Each is the transform along one axis.
template <int kSide>
struct Transforms;

// At the points 0, 1, -1 and infinity.
template <>
struct Transforms<2> {
  static HWY_INLINE void Weights(const Floats (&g)[3], Floats (&u)[4]) {
    const Floats ends = hn::Add(g[0], g[2]);
    u[0] = g[0];
    u[1] = hn::Mul(hn::Add(ends, g[1]), Splat(0.5F));
    u[2] = hn::Mul(hn::Sub(ends, g[1]), Splat(0.5F));
    u[3] = g[2];
  }

  static HWY_INLINE void Forward(const Floats (&d)[4], Floats (&v)[4]) {
    v[0] = hn::Sub(d[0], d[2]);
    v[1] = hn::Add(d[1], d[2]);
    v[2] = hn::Sub(d[2], d[1]);
    v[3] = hn::Sub(d[3], d[1]);
  }

  static HWY_INLINE void Backward(const Floats (&m)[4], Floats (&y)[2]) {
    y[0] = hn::Add(m[0], hn::Add(m[1], m[2]));
    y[1] = hn::Add(m[3], hn::Sub(m[1], m[2]));
  }
};

// At the points 0, a, -a, b, -b and infinity. With a * b near 1 the rounding error is about half
// of what the textbook's 1 and 2 give.
template <>
struct Transforms<4> {
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kAA = kA * kA;
  static constexpr float kBB = kB * kB;

  static HWY_INLINE Floats Plus(Floats x, float factor, Floats y) {
    return hn::MulAdd(Splat(factor), y, x);
  }

  static HWY_INLINE void Weights(const Floats (&g)[3], Floats (&u)[6]) {
    const auto at = [&](float point, float other_squared) HWY_ATTR {
      const Floats value = Plus(Plus(g[0], point, g[1]), point * point, g[2]);
      return hn::Mul(value, Splat(1 / (2 * point * point * (point * point - other_squared))));
    };
    u[0] = hn::Mul(g[0], Splat(1 / (kAA * kBB)));
    u[1] = at(kA, kBB);
    u[2] = at(-kA, kBB);
    u[3] = at(kB, kAA);
    u[4] = at(-kB, kAA);
    u[5] = g[2];
  }

  static HWY_INLINE void Forward(const Floats (&d)[6], Floats (&v)[6]) {
    const Floats even_a = Plus(d[4], -kBB, d[2]);
    const Floats odd_a = Plus(d[3], -kBB, d[1]);
    const Floats even_b = Plus(d[4], -kAA, d[2]);
    const Floats odd_b = Plus(d[3], -kAA, d[1]);
    v[0] = Plus(even_a, -kAA, Plus(d[2], -kBB, d[0]));
    v[1] = Plus(even_a, kA, odd_a);
    v[2] = Plus(even_a, -kA, odd_a);
    v[3] = Plus(even_b, kB, odd_b);
    v[4] = Plus(even_b, -kB, odd_b);
    v[5] = Plus(Plus(d[5], -kBB, d[3]), -kAA, odd_a);
  }

  static HWY_INLINE void Backward(const Floats (&m)[6], Floats (&y)[4]) {
    const Floats sum_a = hn::Add(m[1], m[2]);
    const Floats sum_b = hn::Add(m[3], m[4]);
    const Floats difference_a = hn::Sub(m[1], m[2]);
    const Floats difference_b = hn::Sub(m[3], m[4]);
    y[0] = hn::Add(m[0], hn::Add(sum_a, sum_b));
    y[1] = Plus(hn::Mul(Splat(kA), difference_a), kB, difference_b);
    y[2] = Plus(hn::Mul(Splat(kAA), sum_a), kBB, sum_b);
    y[3] = Plus(Plus(m[5], kAA * kA, difference_a), kBB * kB, difference_b);
  }
};

// Applies a transform along both axes of a square. Elements are numbered row by row.
template <int kIn, int kOut, class Load, class Store>
HWY_INLINE void TransformSquare(void (&transform)(const Floats (&)[kIn], Floats (&)[kOut]),
                                const Load& load, const Store& store) {
  Floats half[kOut][kIn];
#pragma GCC unroll 6
  for (int column = 0; column < kIn; ++column) {
    Floats in[kIn];
    Floats out[kOut];
#pragma GCC unroll 6
    for (int row = 0; row < kIn; ++row) in[row] = load(row * kIn + column);
    transform(in, out);
#pragma GCC unroll 6
    for (int row = 0; row < kOut; ++row) half[row][column] = out[row];
  }
#pragma GCC unroll 6
  for (int row = 0; row < kOut; ++row) {
    Floats out[kOut];
    transform(half[row], out);
#pragma GCC unroll 6
    for (int column = 0; column < kOut; ++column) store(row * kOut + column, out[column]);
  }
}

template <int kSide>
HWY_NOINLINE HWY_FLATTEN void TransformWeights(Rows<const float> taps, Rows<float> points,
                                               int64_t count) {
  for (int64_t at = 0; at < count; at += kLanes) {
    TransformSquare(
        Transforms<kSide>::Weights, [&](int tap) HWY_ATTR { return Read(taps[tap] + at); },
        [&](int point, Floats value) HWY_ATTR { Write(value, points[point] + at); });
  }
}

template <int kSide, bool kRound>
HWY_NOINLINE HWY_FLATTEN void Forward(const Window& window, WinogradTile tile,
                                      const WinogradInput input, Rows<float> points) {
  constexpr int kSpan = kSide + 2;
  const float* pixels[kSpan * kSpan];
  for (int row = 0; row < kSpan; ++row) {
    const int64_t y = window.y.InputAt(tile.y, row);
    for (int column = 0; column < kSpan; ++column) {
      const int64_t x = window.x.InputAt(tile.x, column);
      pixels[row * kSpan + column] =
          window.y.Inside(y) && window.x.Inside(x) ? input.image.At(y, x) : input.zeros;
    }
  }
  for (int64_t at = 0; at < input.channels; at += kLanes) {
    float* to = points.data + at;
    TransformSquare(
        Transforms<kSide>::Forward,
        [&](int pixel) HWY_ATTR {
          return kRound ? RoundToBf16(Read(pixels[pixel] + at)) : Read(pixels[pixel] + at);
        },
        [&](int, Floats value) HWY_ATTR {
          Write(value, to);
          to += points.stride;
        });
  }
}

// For a tile that lies wholly inside the output, and channels in whole vectors.
template <int kSide, bool kAdds>
HWY_NOINLINE HWY_FLATTEN void Backward(Rows<const float> points, const WinogradOutput output) {
  const Floats low = Splat(output.activation.low);
  const Floats high = Splat(output.activation.high);
  for (int64_t at = 0; at < output.channels; at += kLanes) {
    const Floats bias = output.bias ? Read(output.bias + at) : Splat(0);
    TransformSquare(
        Transforms<kSide>::Backward,
        [&](int point) HWY_ATTR {
          hwy::Prefetch(points[point] + at + 32);
          return Read(points[point] + at);
        },
        [&](int pixel, Floats value) HWY_ATTR {
          value = hn::Add(value, bias);
          if constexpr (kAdds)
            value = hn::Add(value, Read(output.addend.At(pixel / kSide, pixel % kSide) + at));
          Write(Clamp(value, low, high), output.image.At(pixel / kSide, pixel % kSide) + at);
        });
  }
}

void WinogradWeights(int64_t side, Rows<const float> taps, Rows<float> points, int64_t count) {
  (side == 2 ? TransformWeights<2> : TransformWeights<4>)(taps, points, count);
}

void WinogradForward(const Window& window, WinogradTile tile, const WinogradInput& input,
                     Rows<float> points) {
  constexpr decltype(&Forward<2, false>) kVariants[2][2] = {{Forward<2, false>, Forward<2, true>},
                                                            {Forward<4, false>, Forward<4, true>}};
  kVariants[tile.side == 4][input.round_to_bf16](window, tile, input, points);
}

void WinogradBackward(const Window& window, WinogradTile tile, Rows<const float> points,
                      const WinogradOutput& output) {
  constexpr decltype(&Backward<2, false>) kVariants[2][2] = {
      {Backward<2, false>, Backward<2, true>}, {Backward<4, false>, Backward<4, true>}};
  const int64_t rows = std::min(tile.side, window.y.out - tile.y);
  const int64_t columns = std::min(tile.side, window.x.out - tile.x);
  const Image<float> image = output.image.From(tile.y, tile.x);
  const Image<const float> addend = output.addend.From(tile.y, tile.x);
  const bool is_whole = rows == tile.side && columns == tile.side &&
                        output.activation.function == Activation::Function::kNone;
  const int64_t direct = is_whole ? output.channels / kLanes * kLanes : 0;
  kVariants[tile.side == 4][addend.data != nullptr](
      points, {image, direct, output.bias, addend, output.activation});

  // Whatever is ragged, or calls a function, goes through a buffer.
  constexpr int64_t kPiece = 128;
  HWY_ALIGN float buffer[4 * 4 * kPiece];
  const Image<float> raw{buffer, tile.side * kPiece, kPiece};
  for (int64_t first = direct; first < output.channels; first += kPiece) {
    const int64_t count = std::min(kPiece, output.channels - first);
    kVariants[tile.side == 4][0](
        points.From(0, first),
        {raw, RoundUp(count, kLanes), output.bias ? output.bias + first : nullptr, {}, {}});
    for (int64_t y = 0; y < rows; ++y) {
      const Rows<float> row{raw.At(y, 0), kPiece};
      if (addend.data) {
        kernels::Binary(BinaryOp::kAdd, {row.data, kPiece, 1},
                        {addend.At(y, 0) + first, addend.pixel_stride, 1}, row, columns, count);
      }
      kernels::Activate(output.activation, row, {image.At(y, 0) + first, image.pixel_stride},
                        columns, count);
    }
  }
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(WinogradWeights);
HWY_EXPORT(WinogradForward);
HWY_EXPORT(WinogradBackward);

void WinogradWeights(int64_t side, Rows<const float> taps, Rows<float> points, int64_t count) {
  HWY_DYNAMIC_DISPATCH(WinogradWeights)(side, taps, points, count);
}

void WinogradForward(const Window& window, WinogradTile tile, const WinogradInput& input,
                     Rows<float> points) {
  HWY_DYNAMIC_DISPATCH(WinogradForward)(window, tile, input, points);
}

void WinogradBackward(const Window& window, WinogradTile tile, Rows<const float> points,
                      const WinogradOutput& output) {
  HWY_DYNAMIC_DISPATCH(WinogradBackward)(window, tile, points, output);
}

}  // namespace nightbench::kernels
#endif
