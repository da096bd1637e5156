#include "engine/graph/tensor.h"

#include <new>

#include "kernels/base/types.h"

namespace nightbench::engine {
namespace {

struct DTypeFacts {
  std::string_view name;
  int64_t bytes;
};

constexpr DTypeFacts kFacts[] = {{"float32", 4}, {"int64", 8}, {"bfloat16", 2}, {"packed", 1}};

}  // namespace

int64_t ElementBytes(DType dtype) { return kFacts[static_cast<int>(dtype)].bytes; }

std::string_view format_as(DType dtype) { return kFacts[static_cast<int>(dtype)].name; }

Storage AllocateStorage(int64_t bytes) {
  static constexpr std::align_val_t kCacheLine{64};
  return {static_cast<std::byte*>(operator new(bytes + kernels::kReadSlackBytes, kCacheLine)),
          [](std::byte* memory) { operator delete(memory, kCacheLine); }};
}

Tensor Tensor::Allocate(DType dtype, const Shape& shape) {
  return {dtype, Layout::Dense(shape), AllocateStorage(Elements(shape) * ElementBytes(dtype))};
}

}  // namespace nightbench::engine
