#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "engine/graph/layout.h"
#include "kernels/base/elements.h"

namespace nightbench::engine {

enum class DType {
  kFloat32,
  kInt64,
  kBf16,    // How a plan may store a float32 value of the graph.
  kPacked,  // Weights in a kernel's own format. The layout gives just their logical shape.
};

int64_t ElementBytes(DType dtype);
std::string_view format_as(DType dtype);

// Between the two ways of storing floats, and the kernels' names for them.
constexpr kernels::Element ElementOf(DType dtype) {
  return dtype == DType::kBf16 ? kernels::Element::kBf16 : kernels::Element::kFloat32;
}
constexpr DType DTypeOf(kernels::Element element) {
  return element == kernels::Element::kBf16 ? DType::kBf16 : DType::kFloat32;
}

using Storage = std::shared_ptr<std::byte>;

// Uninitialised, on a cache line, with the slack that kernels may read.
Storage AllocateStorage(int64_t bytes);

// Copies share their storage.
struct Tensor {
  DType dtype = DType::kFloat32;
  Layout layout;
  Storage storage;

  // Row-major and uninitialised.
  static Tensor Allocate(DType dtype, const Shape& shape);

  template <class T>
  static Tensor Of(const Shape& shape, const std::vector<T>& values) {
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, int64_t>);
    Tensor tensor = Allocate(std::is_same_v<T, float> ? DType::kFloat32 : DType::kInt64, shape);
    std::ranges::copy(values, tensor.data<T>());
    return tensor;
  }

  const Shape& shape() const { return layout.shape; }
  int64_t elements() const { return layout.elements(); }
  int64_t bytes() const { return elements() * ElementBytes(dtype); }

  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(storage.get() + layout.offset * ElementBytes(dtype));
  }

  // By row-major index, whatever the layout.
  template <class T>
  T At(int64_t index) const {
    return data<T>()[layout.OffsetOf(index, layout.rank())];
  }
};

using NamedTensors = std::map<std::string, Tensor>;

}  // namespace nightbench::engine
