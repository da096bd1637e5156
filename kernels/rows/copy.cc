#include "kernels/rows/copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rows/copy.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

using FourTag = hn::FixedTag<float, 4>;

// Four words from every fourth row. Shuffles that cross blocks are slow, so loads do the crossing.
template <class Tag, int kBlock = 1>
HWY_INLINE hn::Vec<Tag> WithBlocksFrom(Tag tag, hn::Vec<Tag> first, Rows<const float> in) {
  if constexpr (4 * kBlock < hn::MaxLanes(Tag())) {
    return WithBlocksFrom<Tag, kBlock + 1>(
        tag, hn::InsertBlock<kBlock>(first, hn::LoadU(FourTag(), in[4 * kBlock])), in);
  }
  return first;
}

// Writes four rows of one vector.
template <class Tag>
HWY_INLINE void TransposeTile(Tag tag, Rows<const float> in, Rows<float> out) {
  const auto column = [&](int i) HWY_ATTR {
    return WithBlocksFrom(tag, hn::ResizeBitCast(tag, hn::LoadU(FourTag(), in[i])), in.From(i));
  };
  const hn::Vec<Tag> columns[] = {column(0), column(1), column(2), column(3)};
  const hn::Vec<Tag> even[] = {hn::InterleaveLower(tag, columns[0], columns[2]),
                               hn::InterleaveUpper(tag, columns[0], columns[2])};
  const hn::Vec<Tag> odd[] = {hn::InterleaveLower(tag, columns[1], columns[3]),
                              hn::InterleaveUpper(tag, columns[1], columns[3])};
#pragma GCC unroll 2
  for (int64_t half = 0; half < 2; ++half) {
    hn::StoreU(hn::InterleaveLower(tag, even[half], odd[half]), tag, out[2 * half]);
    hn::StoreU(hn::InterleaveUpper(tag, even[half], odd[half]), tag, out[2 * half + 1]);
  }
}

// Ragged ends overlap the tile before them.
template <class Tag>
HWY_NOINLINE HWY_FLATTEN void TransposeInTiles(Tag tag, Rows<const float> in, Rows<float> out,
                                               int64_t rows, int64_t columns) {
  constexpr int64_t kBand = 64;
  constexpr int64_t kWidth = hn::MaxLanes(Tag());
  for (int64_t first = 0; first < rows; first += kBand) {
    const int64_t end = std::min(rows, first + kBand);
    for (int64_t next_column = 0; next_column < columns; next_column += kWidth) {
      const int64_t column = std::min(next_column, columns - kWidth);
      for (int64_t next_row = first; next_row < end; next_row += 4) {
        const int64_t row = std::min(next_row, rows - 4);
        TransposeTile(tag, {in[column] + row, in.stride}, {out[row] + column, out.stride});
      }
    }
  }
}

// An image's three planes become pixels.
HWY_INLINE void InterleaveThree(Rows<const float> in, float* out, int64_t count) {
  for (int64_t next = 0; next < count; next += kLanes) {
    const int64_t at = std::min(next, count - kLanes);
    hn::StoreInterleaved3(Read(in[0] + at), Read(in[1] + at), Read(in[2] + at), FloatTag(),
                          out + 3 * at);
  }
}

void Transpose(Rows<const float> in, Rows<float> out, int64_t rows, int64_t columns) {
  if (columns == 3 && out.stride == 3 && rows >= kLanes) return InterleaveThree(in, out.data, rows);
  if (std::min(rows, columns) < 4)
    return CopyOneByOne<float>({in.data, 1, in.stride}, out, rows, columns);
  if (columns < kLanes) return TransposeInTiles(FourTag(), in, out, rows, columns);
  TransposeInTiles(FloatTag(), in, out, rows, columns);
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(Transpose);

void Transpose(Rows<const float> in, Rows<float> out, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(Transpose)(in, out, rows, columns);
}

}  // namespace nightbench::kernels
#endif
