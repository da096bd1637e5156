#include "kernels/winograd/winograd.h"

#include <algorithm>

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

template <int kSide, class In, class Out>
HWY_NOINLINE HWY_FLATTEN void Forward(const Window& window, WinogradTile tile,
                                      const WinogradInput input, Rows<Out> points) {
  constexpr int kSpan = kSide + 2;
  const Image<const In> image{input.image.data.As<In>(), input.image.row_stride,
                              input.image.pixel_stride};
  const In* pixels[kSpan * kSpan];
#pragma GCC unroll 6
  for (int row = 0; row < kSpan; ++row) {
    const int64_t y = tile.y - window.y.pad_before + row;
#pragma GCC unroll 6
    for (int column = 0; column < kSpan; ++column) {
      const int64_t x = tile.x - window.x.pad_before + column;
      pixels[row * kSpan + column] = window.y.Inside(y) && window.x.Inside(x)
                                         ? image.At(y, x)
                                         : reinterpret_cast<const In*>(input.zeros);
    }
  }
  for (int64_t at = 0; at < input.channels; at += kLanes) {
    Out* to = points.data + at;
    TransformSquare(
        Transforms<kSide>::Forward, [&](int pixel) HWY_ATTR { return Read(pixels[pixel] + at); },
        [&](int, Floats value) HWY_ATTR {
          Write(value, to);
          to = Opaque(to + points.stride);
        });
  }
}

// For a whole tile, and channels in whole vectors.
template <int kSide, class Out>
HWY_NOINLINE HWY_FLATTEN void Backward(Rows<const float> points, Image<Out> image, int64_t channels,
                                       const float* bias, Activation clamp) {
  const Floats low = Splat(clamp.low);
  const Floats high = Splat(clamp.high);
  for (int64_t at = 0; at < channels; at += kLanes) {
    const Floats added = bias ? Read(bias + at) : Splat(0);
    TransformSquare(
        Transforms<kSide>::Backward,
        [&](int point) HWY_ATTR {
          hwy::Prefetch(points[point] + at + 32);
          return Read(points[point] + at);
        },
        [&](int pixel, Floats value) HWY_ATTR {
          Write(Clamp(hn::Add(value, added), low, high),
                image.At(pixel / kSide, pixel % kSide) + at);
        });
  }
}

void WinogradWeights(int64_t side, Rows<const float> taps, Rows<float> points, int64_t count) {
  (side == 2 ? TransformWeights<2> : TransformWeights<4>)(taps, points, count);
}

void WinogradForward(const Window& window, WinogradTile tile, const WinogradInput& input,
                     OutputRows points) {
  input.image.data.Visit([&]<class In>(const In*) {
    Visit(points, [&](auto to) {
      tile.side == 2 ? Forward<2, In>(window, tile, input, to)
                     : Forward<4, In>(window, tile, input, to);
    });
  });
}

void WinogradBackward(const Window& window, WinogradTile tile, Rows<const float> points,
                      const WinogradOutput& output) {
  const auto backward = [&]<class Out>(int64_t first, Image<Out> to, int64_t channels,
                                       const Activation& clamp) {
    const float* bias = output.epilogue.From(0, first).bias;
    (tile.side == 2 ? Backward<2, Out> : Backward<4, Out>)(points.From(0, first), to, channels,
                                                           bias, clamp);
  };
  const int64_t width = window.x.out;
  const int64_t rows = std::min(tile.side, window.y.out - tile.y);
  const int64_t columns = std::min(tile.side, width - tile.x);
  const int64_t corner = tile.y * width + tile.x;
  const bool is_plain = rows == tile.side && columns == tile.side && !output.epilogue.addend.data &&
                        output.epilogue.activation.function == Activation::Function::kNone;
  const int64_t direct = is_plain ? output.channels / kLanes * kLanes : 0;
  Visit(output.pixels.From(corner), [&]<class Out>(Rows<Out> to) {
    backward(0, Image<Out>{to.data, width * to.stride, to.stride}, direct,
             output.epilogue.activation);
  });

  // The rest goes through a buffer.
  constexpr int64_t kPiece = 256;
  HWY_ALIGN float buffer[4 * 4 * kPiece];
  const Image<float> sums{buffer, tile.side * kPiece, kPiece};
  for (int64_t first = direct; first < output.channels; first += kPiece) {
    const int64_t count = std::min(kPiece, output.channels - first);
    backward(first, sums, count, {});
    for (int64_t y = 0; y < rows; ++y) {
      Epilogue rest = output.epilogue.From(corner + y * width, first);
      rest.bias = nullptr;
      ApplyEpilogue(rest, sums.Row(y), output.pixels.From(corner + y * width, first), columns,
                    count);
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
                     OutputRows points) {
  HWY_DYNAMIC_DISPATCH(WinogradForward)(window, tile, input, points);
}

void WinogradBackward(const Window& window, WinogradTile tile, Rows<const float> points,
                      const WinogradOutput& output) {
  HWY_DYNAMIC_DISPATCH(WinogradBackward)(window, tile, points, output);
}

}  // namespace nightbench::kernels
#endif
