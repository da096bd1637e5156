#pragma once

#include "engine/plan/planner.h"

// Steps for kernels that turn rows of one tensor into rows of another.
namespace nightbench::engine {

// "highway:AVX2:gemm" for "gemm".
std::string HighwayImplementation(std::string_view kernel);

using RowKernel = std::function<void(const Frame&, kernels::Rows<const float> in,
                                     kernels::Rows<float> out, int64_t rows, int64_t columns)>;

// For a kernel that treats all elements alike. The result keeps the input's order in memory.
View MapElements(Planner& planner, const View& input, std::string_view name, RowKernel kernel);

// For a kernel that needs whole rows, which are the last axis in `order`. It may read `others`.
View MapRows(Planner& planner, const View& input, const Order& order, std::vector<View> others,
             std::string_view name, RowKernel kernel);

// A float32 copy whose elements are rounded to bf16.
View RoundedToBf16(Planner& planner, const View& input);

}  // namespace nightbench::engine
