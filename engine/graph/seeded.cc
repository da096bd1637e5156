#include "engine/graph/seeded.h"

#include <numbers>

namespace nightbench::engine {
namespace {

// The standard library's distributions differ between implementations, and are ten times slower.
class Stream {
 public:
  explicit Stream(std::string_view name) {
    for (const unsigned char letter : name) key_ = Mix(key_ + letter);
  }

  uint64_t At(uint64_t index) const { return Mix(key_ + index); }

 private:
  // SplitMix64.
  static uint64_t Mix(uint64_t x) {
    x *= 0x9E3779B97F4A7C15;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
  }

  uint64_t key_ = 1;
};

}  // namespace

Tensor SeededFloats(std::string_view name, const Shape& shape, Distribution distribution) {
  const Stream stream(name);
  Tensor tensor = Tensor::Allocate(DType::kFloat32, shape);
  const float step = distribution.deviation * std::numbers::sqrt3_v<float> * 0x1p-31F;
  float* values = tensor.data<float>();
  // Each draw fills two elements.
  for (int64_t i = 0, count = tensor.elements(); i < count; i += 2) {
    const uint64_t bits = stream.At(i);
    values[i] = distribution.mean + step * static_cast<int32_t>(bits);
    if (i + 1 < count) values[i + 1] = distribution.mean + step * static_cast<int32_t>(bits >> 32);
  }
  return tensor;
}

Tensor SeededIndexes(std::string_view name, const Shape& shape, int64_t limit) {
  const Stream stream(name);
  Tensor tensor = Tensor::Allocate(DType::kInt64, shape);
  for (int64_t i = 0, count = tensor.elements(); i < count; ++i) {
    tensor.data<int64_t>()[i] = static_cast<int64_t>(stream.At(i) % limit);
  }
  return tensor;
}

}  // namespace nightbench::engine
