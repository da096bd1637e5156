#pragma once

#include <algorithm>

#include "kernels/base/types.h"

namespace nightbench::kernels {

// How a kernel slides along one axis of an image.
struct WindowAxis {
  int64_t in = 0;
  int64_t out = 0;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  int64_t span() const { return (kernel - 1) * dilation + 1; }
  // The input index under a tap. Outside [0, in) lies the padding.
  int64_t InputAt(int64_t output, int64_t tap) const {
    return output * stride - pad_before + tap * dilation;
  }
  bool Inside(int64_t input) const {
    return static_cast<uint64_t>(input) < static_cast<uint64_t>(in);
  }
  // Taps outside this range meet only padding, at every output.
  Range LiveTaps() const {
    return {CeilDiv(std::max<int64_t>(0, -InputAt(out - 1, 0)), dilation),
            std::min(kernel, CeilDiv(in + pad_before, dilation))};
  }
  bool is_pointwise() const { return kernel == 1 && stride == 1 && in == out; }
};

struct Window {
  WindowAxis y;
  WindowAxis x;

  int64_t taps() const { return y.kernel * x.kernel; }
  // Numbered row by row. On an image that is smaller than the kernel, the taps before and after
  // these meet only padding.
  Range LiveTaps() const {
    const Range rows = y.LiveTaps();
    const Range columns = x.LiveTaps();
    if (rows.empty() || columns.empty()) return {0, taps()};
    return {rows.begin * x.kernel + columns.begin, (rows.end - 1) * x.kernel + columns.end};
  }
  bool is_pointwise() const { return y.is_pointwise() && x.is_pointwise(); }
};

// One image whose channels are contiguous.
template <class Pointer>
struct BasicImage {
  Pointer data{};
  int64_t row_stride = 0;
  int64_t pixel_stride = 0;

  Pointer At(int64_t y, int64_t x) const { return data + (y * row_stride + x * pixel_stride); }
  BasicImage From(int64_t y, int64_t x) const {
    return {data ? At(y, x) : data, row_stride, pixel_stride};
  }
  // The pixels of one row.
  BasicRows<Pointer> Row(int64_t y) const { return {From(y, 0).data, pixel_stride}; }
  template <class Other>
    requires std::convertible_to<Pointer, Other>
  operator BasicImage<Other>() const {
    return {data, row_stride, pixel_stride};
  }
};

template <class T>
using Image = BasicImage<T*>;
using InputImage = BasicImage<InputPointer>;
using OutputImage = BasicImage<OutputPointer>;

}  // namespace nightbench::kernels
