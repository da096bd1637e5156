#include "kernels/gemm/epilogue.h"

#include <algorithm>

#include "kernels/rows/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/epilogue.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

template <class T>
HWY_NOINLINE void AddRowsOf(Rows<const T> addend, Rows<float> sums, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t at = 0; at < columns; at += kLanes) {
      const Floats added =
          FirstLanes(Read(addend[row] + at), std::min(kLanes, columns - at), Splat(0));
      Write(hn::Add(Read(sums[row] + at), added), sums[row] + at);
    }
  }
}

void AddRows(InputRows addend, Rows<float> sums, int64_t rows, int64_t columns) {
  Visit(addend, [&](auto typed) { AddRowsOf(typed, sums, rows, columns); });
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(AddRows);

void ApplyEpilogue(const Epilogue& epilogue, Rows<float> sums, OutputRows out, int64_t rows,
                   int64_t columns) {
  if (epilogue.bias) HWY_DYNAMIC_DISPATCH(AddRows)({epilogue.bias, 0}, sums, rows, columns);
  if (epilogue.addend_columns > 0) {
    HWY_DYNAMIC_DISPATCH(AddRows)
    (epilogue.addend, sums, rows, std::min(columns, epilogue.addend_columns));
  }
  Activate(epilogue.activation, sums, out, rows, columns);
}

}  // namespace nightbench::kernels
#endif
