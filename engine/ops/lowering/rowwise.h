#pragma once

#include "engine/plan/planner.h"

// Steps for kernels that turn rows of one tensor into rows of another.
namespace nightbench::engine {

// "highway:AVX2:gemm" for "gemm".
std::string HighwayImplementation(std::string_view kernel);

using RowKernel = std::function<void(const Frame&, kernels::InputRows in, kernels::OutputRows out,
                                     int64_t rows, int64_t columns)>;

// For a kernel that treats all elements alike. The result keeps the input's order in memory.
using ElementKernel = std::function<void(kernels::InputRows in, kernels::OutputRows out,
                                         int64_t rows, int64_t columns)>;
View MapElements(Planner& planner, const View& input, DType result, std::string_view name,
                 ElementKernel kernel);

// For a kernel that needs whole rows, which are the last axis in `order`. It may read `others`.
View MapRows(Planner& planner, const View& input, const Order& order, std::vector<View> others,
             std::string_view name, RowKernel kernel);

}  // namespace nightbench::engine
